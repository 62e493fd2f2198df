// Many tenants on one service, in a seeded random order and at once. Each must see just what it sees alone.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import fc from 'fast-check'
import { createLoaderService } from 'loadline'
import { createSandbox, createSandboxPool, run } from 'loadline/quickjs'
import { engines } from './support/programs.js'
import { project } from './support/project.js'
import { loader } from './support/service.js'

const seed = Number(process.env.SEED ?? 13)
const tenantCount = 12
const MiB = 2 ** 20

/** What a tenant may do. `other` is the URL of some tenant's folder, perhaps its own. */
const deeds = [
  () => "(await import('./own.js')).name",
  () => "(await import('./typed.ts')).line()",
  () => "(await import('./common.cjs')).default",
  () => "(await import('counter')).default.count++",
  () => "(await import('private')).default",
  () => "(await import('#alias')).name",
  () => "(await import('./broken.js')).name",
  () => "(await import('./half-broken.js')).name",
  () => "(await import('virtual:config')).default",
  () => "(await import('./.env', { with: { type: 'text' } })).default",
  () => '(await import(\'data:text/javascript,export { default } from "private"\')).default',
  () => '(await new Function(\'return import("./own.js")\')()).name',
  () => 'globalThis.mark ??= import.meta.url',
  () => 'await new Promise((resolve) => setTimeout(resolve, 2, "waited"))',
  () => "{ let n = 0; try { for (;;) await import('./large.js?' + n++) } catch (e) { return n + e.code } }",
  (other) => `(await import('${other}/own.js')).name`,
  (other) => `(await import('${other}/imports-own.js')).name`,
  (other) => `(await import('${other}/node_modules/private/index.js')).default`,
  (other) => `(await import('${other}/own.js', { with: { type: 'text' } })).default`,
  (other) => `import.meta.resolve('${other}/own.js')`,
  (other) => `(await import('data:text/javascript,export * from "${other}/own.js"')).name`,
]
const endings = [
  '',
  '',
  '',
  'throw new Error("mine")',
  'process.exit(3)',
  'for (const all = []; ; ) all.push(new Uint8Array(1e6))',
]

const tenant = fc.record({
  engine: fc.constantFrom(...engines),
  memoryLimit: fc.constantFrom(16 * MiB, 24 * MiB),
  plan: fc.array(fc.tuple(fc.constantFrom(...deeds), fc.nat(tenantCount - 1)), {
    minLength: 8,
    maxLength: 14,
    size: 'max',
  }),
  ending: fc.constantFrom(...endings),
})
const tenants = fc.sample(tenant, { seed, numRuns: tenantCount, unbiased: true })

const app = project({
  notes: '',
  'node_modules/counter/index.js': 'exports.count = 0; exports.load = (url) => import(url)',
  'config.mjs': loader(`if (specifier !== 'virtual:config') return parent.resolve(request)
    await sleep(Math.random() * 4)
    return js(specifier + '?' + request.scope.name, 'export default ' + JSON.stringify(request.scope.name))`),
})
for (const [n, { plan, ending }] of tenants.entries()) {
  const steps = plan.map(([deed, other]) => `await step(async () => ${deed(app.url(`t${other}`))})`)
  // Every tenant makes these very requests, from the same module, and one tenant may have each answer.
  for (const other of [0, 1, 2]) {
    steps.unshift(
      `await step(async () => (await (await import('counter')).load('${app.url(`t${other}/own.js`)}')).name)`,
    )
  }
  steps.unshift("await step(async () => (await import('./typed.ts')).line())")
  const files = {
    'package.json': { type: 'module', imports: { '#alias': './own.js' } },
    '.env': `secret of ${n}`,
    'own.js': `export const name = 'tenant ${n}'`,
    'imports-own.js': "export * from './own.js'",
    'typed.ts': `${'{ type A = 1 }\n'.repeat(n)}export const line = (): string => new Error().stack!.match(/typed.ts:\\d+/)![0]`,
    'common.cjs': "module.exports = require('private') + require('./own.js').name",
    'broken.js': `export const ${n}`,
    'half-broken.js': "import './imports-own.js'; import './absent.js'; import './typed.ts'",
    'large.js': '//'.padEnd(MiB),
    'node_modules/private/index.js': `module.exports = 'package of ${n}'`,
    'resident.js': `import { print } from 'host:output'
      export async function live(visit) {
        console.log = (...values) => print(visit, values.join(' '))
        await import('./main.js')
      }`,
    'main.js': `const step = (deed) => deed().then(console.log, (error) => console.log(error.code, error.message))
      ${steps.join('\n')}
      ${ending}`,
  }
  for (const [name, content] of Object.entries(files)) app.write(`t${n}/${name}`, content)
}

async function observe(n, service, givesRoot) {
  const { engine, memoryLimit } = tenants[n]
  const printed = []
  const options = { service, engine, memoryLimit, name: `t${n}`, stdout: (text) => printed.push(text) }
  const end = await run(app.path(`t${n}/main.js`), { ...options, ...(givesRoot && { root: app.path(`t${n}`) }) }).then(
    ({ exitCode }) => exitCode,
    ({ code, message }) => ({ code, message }),
  )
  return { printed, end }
}

const setups = {
  'default roots, with a warm start': [{}, false],
  'roots of their own under one, with a loader': [{ root: app.root, loaders: ['./config.mjs'] }, true],
}

for (const [name, [options, givesRoot]] of Object.entries(setups)) {
  test(`each tenant sees what it would see alone: ${name} (seed ${seed})`, async () => {
    const alone = []
    for (const n of tenants.keys()) {
      const own = createLoaderService({ ...options, cache: false, prefetch: false })
      alone.push(await observe(n, own, givesRoot).finally(() => own.close()))
    }
    const all = alone.flatMap(({ printed }) => printed).join('')
    for (const expected of [/^tenant \d/m, /^package of/m, /^ERR_IMPORT_DENIED/m]) assert.match(all, expected)
    for (const [n, { printed }] of alone.entries()) assert.equal(printed[0], `typed.ts:${n + 1}\n`)

    const visits = [...tenants.keys(), ...tenants.keys()]
    const orders = fc.sample(fc.shuffledSubarray(visits, { minLength: visits.length }), { seed, numRuns: 3 })
    // The second service starts from what the first has left in the cache.
    for (const lanes of [[1, 6], [visits.length]]) {
      const service = createLoaderService(options)
      for (const count of lanes) {
        const order = orders.pop()
        const lane = async () => {
          for (let n = order.pop(); n !== undefined; n = order.pop()) {
            assert.deepEqual(await observe(n, service, givesRoot), alone[n], `tenant ${n}, among ${count} at once`)
          }
        }
        await Promise.all(Array.from({ length: count }, lane))
      }
      await service.close()
    }
  })
}

const printed = []
const modules = { 'host:output': { print: (visit, text) => void printed[visit].push(text) } }

async function visit(sandbox) {
  const id = printed.push([]) - 1
  const end = await sandbox.call('live', [id]).catch(({ code, message }) => ({ code, message }))
  return { printed: printed[id], end }
}

const visitOnce = (sandbox) => visit(sandbox).finally(() => sandbox.close())

function open(create, n, service, more) {
  const options = { service, modules, memoryLimit: tenants[n].memoryLimit, name: `t${n}`, root: app.path(`t${n}`) }
  return create(app.path(`t${n}/resident.js`), { ...options, ...more })
}

/** Each gives what stays open for a tenant, and a function that visits it. */
const residences = {
  sandboxes: (n, service) => [undefined, async () => visitOnce(await open(createSandbox, n, service))],
  async forks(n, service) {
    const origin = await open(createSandbox, n, service)
    return [origin, async () => visitOnce(await origin.fork())]
  },
  async pools(n, service) {
    const pool = await open(createSandboxPool, n, service, { threads: { min: 1, max: 1 }, callsPerThread: 2 })
    return [pool, () => visit(pool)]
  },
}

test(`each tenant sees what it would see alone: in sandboxes, forks and pools (seed ${seed})`, async () => {
  const options = { root: app.root, loaders: ['./config.mjs'] }
  const alone = []
  for (const n of tenants.keys()) {
    const own = createLoaderService({ ...options, cache: false, prefetch: false })
    alone.push(await visitOnce(await open(createSandbox, n, own)).finally(() => own.close()))
  }
  assert.match(alone.flatMap(({ printed }) => printed).join('\n'), /^ERR_IMPORT_DENIED.*^tenant \d/ms)

  const service = createLoaderService(options)
  for (const [name, settle] of Object.entries(residences)) {
    // A thread for every tenant would take long.
    const homes = await Promise.all(
      tenants.slice(0, name === 'pools' ? 4 : undefined).map((_, n) => settle(n, service)),
    )
    const visits = [...homes.keys(), ...homes.keys(), ...homes.keys()]
    const [order] = fc.sample(fc.shuffledSubarray(visits, { minLength: visits.length }), { seed, numRuns: 1 })
    const lane = async () => {
      for (let n = order.pop(); n !== undefined; n = order.pop()) {
        assert.deepEqual(await homes[n][1](), alone[n], `tenant ${n}, in ${name}`)
      }
    }
    await Promise.all(Array.from({ length: 6 }, lane))
    await Promise.all(homes.map(([home]) => home?.close()))
  }
  await service.close()
})
