// Hooks of other tools, registered before and after ours, on JavaScript and TypeScript, with and without a loader.
import assert from 'node:assert/strict'
import { describe, test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { nodeProject, preload, printed, registerHooks } from './support/node-host.js'
import { distUrl } from './support/project.js'
import { loader } from './support/service.js'

/** Edits the word `raw`, makes modules of .txt files, and has an alias and a module of its own. */
const editing = loader(`
  if (specifier === 'made-up') return js('made-up:', 'export default "made up raw"')
  const found = await parent.resolve(specifier === 'alias' ? { ...request, specifier: './plain.js' } : request)
  if (found.key.endsWith('.txt')) return js(found.key, async () => 'export default ' + JSON.stringify(await found.body.text()))
  if (!/\\/(plain|typed|old)\\.\\w+$/.test(found.key)) return found
  return { ...found, body: async () => (await found.body.text()).replace('raw', 'loaded') }`)

/** With `await` taken out, the same text serves `registerHooks`. */
const hooks = `
  export async function resolve(specifier, context, next) {
    if (specifier === 'virtual') return { url: 'virtual:one', shortCircuit: true }
    if (specifier === 'refused') throw Object.assign(new RangeError('No'), { code: 'E_REFUSED' })
    if (specifier === 'flavour') return next(specifier, { ...context, conditions: [...context.conditions, 'extra'] })
    const found = await next(specifier === 'renamed' ? './named.js' : specifier, context)
    return found.url.endsWith('/queried.ts') ? { ...found, url: found.url + '?mine' } : found
  }
  export async function load(url, context, next) {
    if (url === 'virtual:one') return { format: 'module', source: 'export default "virtual"', shortCircuit: true }
    if (url.endsWith('stubbed.ts')) return { format: 'module', source: 'export default "stub"', shortCircuit: true }
    if (url.endsWith('.md')) return { format: 'module', source: 'export default "' + (await next(url, { ...context, format: 'module' })).source + '"' }
    const loaded = await next(url.replace('moved.ts', 'target.ts'), context)
    if (!/(plain|typed|\\.txt)/.test(url) || loaded.format !== 'module') return loaded
    return { ...loaded, source: new TextDecoder().decode(loaded.source).replaceAll('unhooked', 'hooked') }
  }`

const files = {
  'edit.mjs': editing,
  'async.js': hooks,
  'sync.js': hooks.replace(/async |await /g, ''),
  'register.js': "import { register } from 'node:module'; register('./async.js', import.meta.url)",
  'registerHooks.js':
    "import { registerHooks } from 'node:module'; import * as hooks from './sync.js'; registerHooks(hooks)",
  'node_modules/flavour/package.json': { type: 'module', exports: { extra: './extra.js', default: './usual.js' } },
  'node_modules/flavour/extra.js': "export default 'extra'",
  'node_modules/flavour/usual.js': "export default 'usual'",
  'plain.js': "export default 'raw unhooked'",
  'typed.ts': "enum Word { It = 'raw unhooked' }\nexport default Word.It",
  'old.cjs': "exports.old = 'raw ' + typeof require.cache",
  'named.js': "export default 'named'",
  'stubbed.ts': 'not even TypeScript',
  'moved.ts': "export default 'not moved' as string",
  'target.ts': "export default 'target' as string",
  'queried.ts': "export default import.meta.url.split('?')[1] as string",
  'twin.js': "export default 'built'",
  'twin.ts': "export default 'source'",
  'data.json': '{"n":1}',
  'page.md': 'page',
  'note.txt': 'note unhooked',
  'main.ts': `import { old } from './old.cjs'; import { n } from './data.json'
    const names = ['./plain.js', './typed.js', 'virtual', 'renamed', './stubbed', './moved.ts', './queried.ts', './twin.js', './page.md', 'flavour', 'refused', './none.js']
    if (process.env.LOADLINE_LOADERS) names.push('alias', 'made-up', './note.txt')
    const all = names.map((name) => import(name).then((module) => module.default, (error) => error.name + ' ' + error.code))
    console.log([old, n, ...(await Promise.all(all))].join())`,
}

const shared = 'virtual,named,stub,target,mine,source,page,extra,RangeError E_REFUSED,Error ERR_MODULE_NOT_FOUND'
const expected = {
  '': `raw object,1,raw hooked,raw hooked,${shared}`,
  './edit.mjs': `loaded object,1,loaded hooked,loaded hooked,${shared},loaded hooked,made up raw,note hooked`,
}

describe('import hooks', { concurrency: 2 }, () => {
  const orders = { '--loader': ['--loader', './async.js', ...preload] }
  for (const way of registerHooks ? ['register', 'registerHooks'] : ['register']) {
    orders[`${way} before ours`] = ['--import', `./${way}.js`, ...preload]
    orders[`${way} after ours`] = [...preload, '--import', `./${way}.js`]
  }
  for (const [name, flags] of Object.entries(orders)) {
    for (const [LOADLINE_LOADERS, output] of Object.entries(expected)) {
      test(`${name}, with ${LOADLINE_LOADERS || 'no loader'}`, async () => {
        assert.equal(await printed(nodeProject(files).plain([...flags, 'main.ts'], { LOADLINE_LOADERS })), output)
      })
    }
  }
})

test('a hook module may be TypeScript, takes data and a port, and may wait for the program', async () => {
  const app = nodeProject({
    'hooks.ts': `import { once } from 'node:events'
      let given: any
      export const initialize = (data: unknown): void => { given = data }
      export async function load(url: string, context: object, next: Function) {
        if (!url.endsWith('asked.js')) return next(url, context)
        const [word] = await once(given.port, 'message')
        return { format: 'module', source: 'export default ' + JSON.stringify(given.greeting + word), shortCircuit: true }
      }`,
    'asked.js': '',
    'main.ts': `import { register } from 'node:module'
      const { port1, port2 } = new MessageChannel()
      register('./hooks.js', import.meta.url, { data: { greeting: 'hello ', port: port2 }, transferList: [port2] })
      port1.postMessage('there')
      console.log((await import('./asked.js')).default)
      port1.close()`,
  })
  assert.equal(await printed(app.preload(['main.ts'])), 'hello there')
})

test('an earlier hook may give TypeScript for a TypeScript file', async () => {
  const app = nodeProject({
    'hooks.js': `export const load = (url, context, next) => url.endsWith('secret.ts')
      ? { format: 'module', source: 'enum A { B = 4 }; export default A.B', shortCircuit: true } : next(url)`,
    'secret.ts': '%%%',
    'main.js': "import n from './secret.js'; console.log(n)",
  })
  assert.equal(await printed(app.preload(['--loader', './hooks.js', 'main.js'])), '4')
})

describe('require hooks', { concurrency: 2 }, () => {
  const required = {
    'package.json': { type: 'commonjs' },
    'edit.mjs': editing,
    'plain.js': "exports.word = 'raw unhooked'",
    'typed.ts': "enum Word { It = 'raw unhooked' }\nexport const word = Word.It",
    'extensions.js': `for (const extension of ['.js', '.ts']) {
        const inner = require.extensions[extension] ?? require.extensions['.js']
        require.extensions[extension] = (module, filename) => {
          const compile = module._compile
          module._compile = (code, name) => {
            if (filename.endsWith('.ts')) new Function(code)
            return compile.call(module, code.replaceAll('unhooked', 'hooked'), name)
          }
          inner(module, filename)
        }
      }`,
    'registerHooks.js': `require('node:module').registerHooks({ load(url, context, next) {
        const loaded = next(url, context)
        return /plain|typed/.test(url) ? { ...loaded, source: String(loaded.source).replaceAll('unhooked', 'hooked') } : loaded
      } })`,
    'main.ts': "import { word } from './typed'; console.log(require('./plain').word, word)",
  }
  const ours = ['-r', fileURLToPath(distUrl('register.cjs'))]
  for (const way of registerHooks ? ['extensions', 'registerHooks'] : ['extensions']) {
    const theirs = ['-r', `./${way}.js`]
    for (const [order, flags] of Object.entries({ before: [...theirs, ...ours], after: [...ours, ...theirs] })) {
      for (const [LOADLINE_LOADERS, word] of Object.entries({ '': 'raw', './edit.mjs': 'loaded' })) {
        test(`${way} ${order} ours, with ${LOADLINE_LOADERS || 'no loader'}`, async () => {
          const run = nodeProject(required).plain([...flags, 'main.ts'], { LOADLINE_LOADERS })
          assert.equal(await printed(run), `${word} hooked ${word} hooked`)
        })
      }
    }
  }
})
