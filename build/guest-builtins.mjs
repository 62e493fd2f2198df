// Bundles each of a guest's builtins as a part. One reaches another through `core`, so there is one Buffer.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join, sep } from 'node:path'
import { runInThisContext } from 'node:vm'
import { build } from 'esbuild'
import { libraryPatches } from './library-patches.mjs'
import { licencesOf } from './licences.mjs'

const folder = 'src/hosts/quickjs/guest/builtins'
/** These are bundled into those that import them. */
const helpers = ['internal/abort', 'internal/codecs', 'internal/globals']
const names = readdirSync(folder, { recursive: true })
  .flatMap((file) => (file.endsWith('.ts') ? file.slice(0, -'.ts'.length).replaceAll(sep, '/') : []))
  .filter((name) => !helpers.includes(name))
  .sort()

const hasTag = (pattern) => `module.exports = (value) => ${pattern}.test(Object.prototype.toString.call(value))`

/** What the packages would have a bundler supply, and their shims for old engines, which take longer to load than they. */
const standIns = {
  ...Object.fromEntries(names.map((name) => [name, `module.exports = core.use('node:${name}')`])),
  'abort-controller': 'module.exports = globalThis',
  'safe-buffer': "module.exports = core.use('node:buffer')",
  'call-bind/callBound': 'module.exports = () => (pattern, text) => RegExp.prototype.test.call(pattern, text)',
  'object.assign/polyfill': 'module.exports = () => Object.assign',
  'object-is/polyfill': 'module.exports = () => Object.is',
  'object-is': 'module.exports = Object.is',
  'is-nan': 'module.exports = Number.isNaN',
  'is-arguments': hasTag('/ Arguments]/'),
  'is-generator-function': hasTag('/GeneratorFunction]/'),
  'is-typed-array': "module.exports = (value) => require('which-typed-array')(value) !== undefined",
  'which-typed-array':
    'module.exports = (value) => Reflect.get(Object.getPrototypeOf(Int8Array.prototype), Symbol.toStringTag, value)',
  'own-buffer': "export { Buffer } from 'buffer'",
}

const linked = {
  name: 'linked',
  setup(bundler) {
    bundler.onResolve({ filter: /^\w/ }, ({ path }) => {
      const name = path.replace(/^node:|\/$/g, '')
      return Object.hasOwn(standIns, name) ? { path: name, namespace: 'stand-in', sideEffects: false } : undefined
    })
    bundler.onLoad({ filter: /./, namespace: 'stand-in' }, ({ path }) => ({ contents: standIns[path] }))
  },
}

async function sourceOf(name) {
  const { outputFiles, metafile } = await build({
    entryPoints: [`./${join(folder, name)}.ts`],
    bundle: true,
    write: false,
    metafile: true,
    format: 'cjs',
    target: 'es2022',
    // Names stay, since those of classes are printed.
    keepNames: true,
    minifyWhitespace: true,
    minifySyntax: true,
    alias: { 'own-codecs': `./${folder}/internal/codecs.ts`, 'own-abort': `./${folder}/internal/abort.ts` },
    legalComments: 'none',
    // The global may be denied or replaced.
    inject: name === 'querystring' ? ['own-buffer'] : [],
    plugins: [linked, libraryPatches],
  })
  const create = `create(core){const module={};${outputFiles[0].text}return module.exports.default}`
  return `(function(module){"use strict";module.exports={${create}}${licencesOf(metafile.inputs)}})`
}

/** Runs the builtins here, on Node's globals, to learn what they export. */
function withExports(sources) {
  const loaded = { process: { process: { ...process, stdout: {}, stderr: {} } } }
  function use(key) {
    if (!loaded[key]) {
      const module = {}
      runInThisContext(sources[key])(module)
      loaded[key] = module.exports.create({ use })
    }
    return loaded[key]
  }
  const described = ([key, source]) => [
    key,
    { source, names: Object.keys(use(key)).filter((name) => name !== 'default') },
  ]
  return Object.fromEntries(Object.entries(sources).map(described))
}

export async function buildGuestBuiltins() {
  const sources = await Promise.all(names.map(async (name) => [`node:${name}`, await sourceOf(name)]))
  mkdirSync('dist', { recursive: true })
  writeFileSync('dist/guest-builtins.json', JSON.stringify(withExports(Object.fromEntries(sources))))
}
