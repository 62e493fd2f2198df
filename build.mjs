// Bundles the source. Start-up is most of a small run, and every file that Node opens costs about a millisecond.
import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs'
import { resolve } from 'node:path'
import { build } from 'esbuild'
import { libraryPatches } from './loaders/default/library-patches.mjs'
import { buildExecutableParts } from './src/pack/build-parts.mjs'

/** `import source from 'guest:./file.ts'` gives that file, bundled, as the text of `(function (module) { ... })`. */
const guestCode = {
  name: 'guest-code',
  setup(bundler) {
    bundler.onResolve({ filter: /^guest:/ }, ({ path, resolveDir }) => ({
      path: resolve(resolveDir, path.slice('guest:'.length)).slice(process.cwd().length + 1),
      namespace: 'guest',
    }))
    bundler.onLoad({ filter: /./, namespace: 'guest' }, async ({ path }) => {
      const options = { bundle: true, write: false, format: 'cjs', target: 'es2022', minifyWhitespace: true }
      const { outputFiles, metafile } = await build({ ...options, metafile: true, entryPoints: [path] })
      const libraries = Object.keys(metafile.inputs).flatMap((file) => /node_modules\/([^/]+)/.exec(file)?.[1] ?? [])
      const licences = [...new Set(libraries)].map((name) => licenceOf(name, 'LICENSE')).join('')
      return { contents: `(function(module){"use strict";${outputFiles[0].text}${licences}})`, loader: 'text' }
    })
  },
}

/** Many programs never need the service, so the preload keeps it in a file of its own. */
const serviceApart = {
  name: 'service-apart',
  setup: (bundler) =>
    bundler.onResolve({ filter: /\/service\.ts$/ }, () => ({ path: './service.cjs', external: true })),
}

/** Most applications start from an index.html, and its parser loads three times faster as one file. */
const htmlParserApart = {
  name: 'html-parser-apart',
  setup(bundler) {
    if (bundler.initialOptions.packages !== 'external') return
    bundler.onResolve({ filter: /^parse5$/ }, () => ({ path: './parse5.cjs', external: true }))
  },
}

const shared = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  packages: 'external',
  outdir: 'dist',
  plugins: [guestCode, htmlParserApart],
  logLevel: 'warning',
}

// In both formats, source may call `require` to load a library on first use.
const esm = {
  ...shared,
  format: 'esm',
  banner: {
    js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);",
  },
}

// Threads and the command start as CommonJS, which spares them the start of Node's ES module loader.
const commonjs = {
  ...shared,
  format: 'cjs',
  outExtension: { '.js': '.cjs' },
  define: { 'import.meta.url': 'importMetaUrl' },
  banner: { js: "'use strict';const importMetaUrl = require('node:url').pathToFileURL(__filename).href;" },
}

const licenceOf = (name, file = 'license') =>
  `/*! Includes ${name}.\n${readFileSync(`node_modules/${name}/${file}`, 'utf8')}*/`

/** Where npm puts parse5's one dependency varies with what else is installed. */
const entities = existsSync('node_modules/parse5/node_modules/entities') ? 'parse5/node_modules/entities' : 'entities'

/** The shipped loaders that few runs use. src/chain/shipped.ts loads them. */
const loadersApart = ['http', 'import-map', 'log', 'mock', 'policy', 'record', 'replay']

const importApart = {
  name: 'import-apart',
  setup(bundler) {
    bundler.onResolve({ filter: /\/import-module\.ts$/ }, () => ({ path: 'import-module', namespace: 'apart' }))
    bundler.onResolve({ filter: /import-module\.cjs$/ }, ({ path }) => ({ path, external: true }))
    const contents = "export const importModule = (url) => require('./import-module.cjs').importModule(url)"
    bundler.onLoad({ filter: /./, namespace: 'apart' }, () => ({ contents }))
  },
}

/** A bundle, and the launcher that runs it from V8's code cache. */
async function buildLaunched(name, entry, options) {
  await build({
    ...commonjs,
    ...options,
    plugins: [...commonjs.plugins, importApart],
    supported: { 'dynamic-import': false },
    entryPoints: { [`${name}.bundle`]: entry },
  })
  const banner = { js: `${name === 'cli' ? '#!/usr/bin/env node\n' : ''}'use strict';` }
  await build({ ...commonjs, banner, entryPoints: { [name]: 'src/launcher.ts' } })
}

rmSync('dist', { recursive: true, force: true })
await Promise.all([
  build({
    ...esm,
    splitting: true,
    entryPoints: {
      index: 'src/index.ts',
      loader: 'src/loader/index.ts',
      quickjs: 'src/hosts/quickjs/index.ts',
      measure: 'src/measure/index.ts',
      node: 'src/hosts/node/index.ts',
      server: 'src/server/index.ts',
    },
  }),
  buildLaunched('thread', 'src/chain/thread.ts'),
  build({
    ...commonjs,
    entryPoints: { satellite: 'src/chain/satellites/main.ts', 'import-module': 'src/protocol/import-module.ts' },
  }),
  build({
    ...commonjs,
    entryPoints: loadersApart.map((name) => ({ in: `loaders/${name}/index.ts`, out: `loaders/${name}` })),
  }),
  // Each in one file, since it is loaded before any program can start.
  build({
    ...esm,
    external: ['./register.cjs'],
    entryPoints: { register: 'src/hosts/node/preload-module.ts', 'hooks-thread': 'src/hosts/node/hooks-thread.ts' },
  }),
  build({ ...commonjs, plugins: [serviceApart], entryPoints: { register: 'src/hosts/node/preload.ts' } }),
  buildLaunched('service', 'src/service/service.ts'),
  // No loader thread can start until the arguments are parsed, so the parser is in the bundle.
  buildLaunched('cli', 'src/cli/main.ts', {
    external: ['./server.cjs'],
    alias: { commander: './node_modules/commander/index.js', 'node:child_process': './src/cli/lazy-child-process.cjs' },
    footer: { js: licenceOf('commander', 'LICENSE') },
  }),
  build({ ...commonjs, entryPoints: { pack: 'src/pack/index.ts', server: 'src/server/index.ts' } }),
  build({ ...commonjs, loader: { '.css': 'text', '.html': 'text' }, entryPoints: { trace: 'src/trace/index.ts' } }),
  buildExecutableParts(commonjs),
  build({ ...commonjs, entryPoints: { measuring: 'src/cli/measuring/index.ts' } }),
  build({ ...esm, outdir: 'dist/measure', entryPoints: ['src/measure/instruments/*.ts'] }),
  // This library is ES modules only, and needs mending.
  build({
    ...commonjs,
    packages: 'bundle',
    plugins: [libraryPatches],
    entryPoints: { 'import-meta-resolve': 'import-meta-resolve' },
    footer: { js: licenceOf('import-meta-resolve') },
  }),
  build({
    ...commonjs,
    packages: 'bundle',
    minify: true,
    outdir: undefined,
    outfile: 'dist/parse5.cjs',
    stdin: { contents: "export { parse } from 'parse5'", resolveDir: '.' },
    footer: { js: licenceOf('parse5', 'LICENSE') + licenceOf(entities, 'LICENSE') },
  }),
  // Tests and benchmarks reach the bus and the codec through this; it is not published.
  build({ ...esm, outdir: '.build', entryPoints: { internals: 'test/support/internals.ts' } }),
])
chmodSync('dist/cli.cjs', 0o755)
