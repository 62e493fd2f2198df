// node --expose-gc guests.js <guests> <cap in MB> [way]. It throws on a wrong outcome or past the cap, and prints JSON.
import assert from 'node:assert/strict'
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { createLoaderService } from 'loadline'
import {
  createSandbox,
  createSandboxPool,
  type RunOptions,
  run,
  type Sandbox,
  type SandboxPool,
} from 'loadline/quickjs'

/** In megabytes, at the end of a tenth of the guests. */
interface Stretch {
  guests: number
  /** The most that the process was seen to take meanwhile. No collection is forced until the stretch ends. */
  highest: number
  /** The process, and then the heap and buffers of the engines' thread, once garbage has been collected. */
  settled: number
  held: number
}

export interface GuestFigures {
  succeeded: number
  stopped: number
  restarts: number
  peak: number
  stretches: Stretch[]
}

const [guests = 0, cap = 0] = process.argv.slice(2).map(Number)
const way = process.argv[4] ?? 'runs'
const MiB = 2 ** 20
/** Each has a thread, if it has a pool. */
const tenants = way === 'pools' ? 3 : 50
const atOnce = 8
/** One guest in this many misbehaves, and one in this many runs on quickjs-emscripten. */
const badEvery = 16
const otherEngineEvery = 5

const untilRefused = (specifier: string): string =>
  `for (let n = 0; ; n++) await import(${specifier}).catch((error) => { if (error.code) throw error })`

/** Each must end with ERR_LIMIT_EXCEEDED. `id` is the guest's number, so no two ask for the same. */
const wasteful: Record<string, string> = {
  queries: untilRefused("'./large.js?' + id + '-' + n"),
  unparsable: untilRefused("'./broken.js?' + id + '-' + n"),
  data: untilRefused("'data:text/javascript,//' + 'x'.repeat(5e5) + id + '-' + n"),
  answers: "for (let n = 0; ; n++) import.meta.resolve('./own.ts?'.padEnd(20000, 'x') + id + '-' + n)",
  table: "console.table(Array.from({ length: 1500 }, (_, n) => ({ ['c' + n]: 1 })))",
  calls: "const { never } = await import('host:api'); for (const text = 'x'.repeat(5e5); ; ) never(text)",
  response: "await fetch('https://api.test/endless')",
  digests: "for (const data = new Uint8Array(2e5).fill(65); ; ) crypto.subtle.digest('SHA-256', data)",
  zeros: "new Intl.NumberFormat('en', { maximumSignificantDigits: 1 }).format('1e-999999999')",
  allocation: 'for (const all = []; ; ) try { all.push(new Uint8Array(1e6)) } catch {}',
}
const runaway: Record<string, string> = {
  loop: 'for (;;) try { for (;;); } catch {}',
  jobs: 'for (;;) await 0',
  timers: 'setInterval(() => console.log(id), 1)',
  formatters: "for (let n = 0; ; n++) new Date().toLocaleString('en-x-g' + id + '-n' + n, { dateStyle: 'full' })",
  stretching: `const key = await crypto.subtle.importKey('raw', new Uint8Array(8), 'PBKDF2', false, ['deriveBits'])
    for (const salt = new Uint8Array(8); ; ) await crypto.subtle.deriveBits({ name: 'PBKDF2', hash: 'SHA-256', salt, iterations: 1e6 }, key, 256)`,
  fetching: "await fetch('https://api.test/never')",
  waiting: "await (await import('host:api')).never()",
}
const badKinds = [...Object.keys(wasteful), ...Object.keys(runaway)]

/** Runs in each well-behaved guest, and here for the right result. A guest's number picks a quarter of the platform. */
async function useWeb(id: number): Promise<unknown> {
  if (id % 4 === 0) return new Date(id * 1e9).toLocaleString(`de-x-g${id}`, { dateStyle: 'full' })
  if (id % 4 === 1) return structuredClone(await (await fetch(`data:application/json,[${id}]`)).json())
  const bytes = new TextEncoder().encode(`${id}`)
  if (id % 4 === 2) {
    const key = await crypto.subtle.importKey('raw', bytes, { name: 'HMAC', hash: 'SHA-256' }, false, ['sign'])
    return [crypto.randomUUID().length, ...new Uint8Array(await crypto.subtle.sign('HMAC', key, bytes))]
  }
  const packed = new Blob([bytes]).stream().pipeThrough(new CompressionStream('gzip'))
  return new Response(packed.pipeThrough(new DecompressionStream('gzip'))).text()
}

/** Stands in for a network. */
const answer = ({ url }: Request): Response | Promise<Response> =>
  url.endsWith('/never')
    ? new Promise(() => {})
    : new Response(new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(65_536).fill(1)) }))

const root = realpathSync(mkdtempSync(join(tmpdir(), 'loadline-guests-')))
process.on('exit', () => rmSync(root, { recursive: true }))

function write(name: string, content: string): void {
  mkdirSync(dirname(join(root, name)), { recursive: true })
  writeFileSync(join(root, name), content)
}

write('node_modules/shared/index.js', 'let calls = 0; exports.count = () => ++calls')
for (let tenant = 0; tenant < tenants; tenant++) {
  const files = {
    'package.json': '{ "type": "module" }',
    'own.ts': `export const tenant: number = ${tenant}`,
    'large.js': '//'.padEnd(MiB),
    'broken.js': '@'.repeat(MiB),
    'resident.js': `export async function start(kind, id) {
        process.argv[2] = id
        const exports = { ...(await import('./' + kind + '.js')) }
        return kind === 'timers' ? new Promise(() => {}) : exports
      }`,
    'good.js': `import { count } from 'shared'
      import { double } from 'host:api'
      import { tenant } from './own.ts'
      const made = await import('data:text/javascript,export default ' + process.argv[2])
      const neighbour = await import('../${(tenant + 1) % tenants}/own.ts').catch((error) => error.code)
      export default [tenant, count(), await double(made.default), neighbour]
      export const web = await (${useWeb})(made.default)`,
  }
  for (const [name, content] of Object.entries(files)) write(`tenants/${tenant}/${name}`, content)
  for (const [kind, source] of Object.entries({ ...wasteful, ...runaway })) {
    write(`tenants/${tenant}/${kind}.js`, `const id = process.argv[2]\n${source}`)
  }
}

let seed = 1
function random(below: number): number {
  seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0
  return Math.floor((seed / 2 ** 32) * below)
}

const service = createLoaderService({ root, cache: join(root, 'cache') })
const modules = { 'host:api': { double: async (n: number) => 2 * n, never: () => new Promise(() => {}) } }
const peak = (): number => process.resourceUsage().maxRSS / 1024
const counts = { succeeded: 0, stopped: 0 }
let started = 0
let highest = 0

const homes = new Map<string, Promise<Sandbox | SandboxPool>>()

/** Gives the exports of a guest's module. Forks and pools keep one origin for each tenant. */
async function startGuest(kind: string, { args = [], timeLimit, engine, ...options }: RunOptions): Promise<unknown> {
  if (way === 'runs') return (await run(`./${kind}.js`, { ...options, args, timeLimit, engine })).exports
  const call = (home: Sandbox | SandboxPool) => home.call('start', [kind, ...args], { timeLimit })
  const callOnce = (sandbox: Sandbox) => call(sandbox).finally(() => sandbox.close())
  const entry = './resident.js'
  if (way === 'sandboxes') return callOnce(await createSandbox(entry, { ...options, engine }))
  const pooled = { ...options, threads: { min: 1, max: 1 }, callsPerThread: 2 }
  const tenant = String(options.root)
  if (!homes.has(tenant))
    homes.set(tenant, way === 'pools' ? createSandboxPool(entry, pooled) : createSandbox(entry, options))
  const home = (await homes.get(tenant)) as Sandbox | SandboxPool
  return 'fork' in home ? callOnce(await home.fork()) : call(home)
}

async function runGuest(id: number): Promise<void> {
  const tenant = random(tenants)
  const kind = random(badEvery) === 0 ? (badKinds[random(badKinds.length)] as string) : 'good'
  const running = startGuest(kind, {
    service,
    modules,
    fetch: answer,
    root: join(root, `tenants/${tenant}`),
    engine: random(otherEngineEvery) === 0 ? 'quickjs' : 'quickjs-wasi',
    args: [String(id)],
    memoryLimit: 16 * MiB,
    timeLimit: kind in runaway ? 50 : 120_000,
    stdout() {},
  })
  if (kind === 'good') {
    const exports = await running
    assert.deepEqual(exports, { default: [tenant, 1, 2 * id, 'ERR_IMPORT_DENIED'], web: await useWeb(id) })
  } else
    await assert.rejects(running, {
      code: 'ERR_LIMIT_EXCEEDED',
      message: kind in runaway ? /timeLimit/ : /memoryLimit/,
    })
  counts[kind === 'good' ? 'succeeded' : 'stopped']++
  highest = Math.max(highest, process.memoryUsage.rss())
  assert.ok(peak() <= cap, `The process took ${peak()} MB by guest ${id}`)
}

async function runStretch(end: number): Promise<Stretch> {
  highest = 0
  const lane = async (): Promise<void> => {
    while (started < end) await runGuest(started++)
  }
  await Promise.all(Array.from({ length: atOnce }, lane))
  for (let round = 0; round < 3; round++) {
    await delay(100)
    gc?.()
  }
  const { rss, heapUsed, arrayBuffers } = process.memoryUsage()
  const megabytes = (bytes: number): number => Math.round(bytes / MiB)
  return { guests: end, highest: megabytes(highest), settled: megabytes(rss), held: megabytes(heapUsed + arrayBuffers) }
}

const stretches: Stretch[] = []
for (let tenth = 1; tenth <= 10; tenth++) stretches.push(await runStretch((guests * tenth) / 10))
const { restarts } = service.statistics()
for (const home of homes.values()) await (await home).close()
await service.close()
console.log(JSON.stringify({ ...counts, restarts, peak: peak(), stretches } satisfies GuestFigures))
