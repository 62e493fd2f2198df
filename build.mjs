// Bundles the source. Start-up is most of a small run, and every file that Node opens costs about a millisecond.
import { chmodSync, existsSync, readdirSync, rmSync } from 'node:fs'
import { apart, commonjs, esm, launched } from './build/bundles.mjs'
import { buildExecutableParts } from './build/executable.mjs'
import { buildGuestBuiltins } from './build/guest-builtins.mjs'
import { libraryPatches } from './build/library-patches.mjs'
import { buildTsc } from './build/tsc.mjs'

const publicEntries = {
  index: 'src/index.ts',
  loader: 'src/loader/index.ts',
  quickjs: 'src/hosts/quickjs/index.ts',
  measure: 'src/measure/index.ts',
  node: 'src/hosts/node/index.ts',
  server: 'src/server/index.ts',
}

/** What only some runs need. */
const loadedOnUse = {
  'import-module': 'src/system/import-module.ts',
  measuring: 'src/cli/measuring/index.ts',
  'node-resolver': 'src/chain/starting/node-resolver.ts',
  'compiler-process': 'loaders/typescript/compiler-process.ts',
  pack: 'src/pack/index.ts',
  satellite: 'src/chain/satellites/main.ts',
  server: 'src/server/index.ts',
  snippets: 'src/chain/starting/snippets.ts',
  trace: 'src/trace/index.ts',
  watch: 'src/watch/index.ts',
  'watched-run': 'src/watch/run.ts',
  'web-platform': 'src/hosts/quickjs/globals/web/platform.ts',
}

/** These two are part of the thread's own bundle. */
const builtInLoaders = ['default', 'typescript']
const loaders = readdirSync('loaders')
  .filter((name) => existsSync(`loaders/${name}/index.ts`) && !builtInLoaders.includes(name))
  .map((name) => ({ in: `loaders/${name}/index.ts`, out: `loaders/${name}` }))

const pageLibraries = ['encoding-sniffer', 'parse5']

/** No other command parses these. */
const commandsApart = ['measuring', 'pack', 'server', 'trace', 'watch'].map((name) =>
  apart(new RegExp(`/${name}/index\\.ts$`), `./${name}.cjs`),
)

rmSync('dist', { recursive: true, force: true })
await Promise.all([
  esm({ ...publicEntries, 'pool-thread': 'src/hosts/quickjs/pool/thread.ts' }, { splitting: true }),
  launched('thread', 'src/chain/thread.ts'),
  // No loader thread can start until the arguments are parsed, so the parser is in the bundle.
  launched('cli', 'src/cli/main.ts', {
    hashbang: '#!/usr/bin/env node\n',
    plugins: commandsApart,
    alias: { commander: './node_modules/commander/index.js', 'node:child_process': './src/cli/lazy-child-process.cjs' },
  }),
  commonjs(loadedOnUse, { loader: { '.css': 'text', '.html': 'text' } }),
  commonjs(loaders, { plugins: [...pageLibraries.map((name) => apart(new RegExp(`^${name}$`), `../${name}.cjs`))] }),
  esm(['src/measure/instruments/*.ts'], { outdir: 'dist/measure' }),
  buildExecutableParts(),
  buildGuestBuiltins(),
  buildTsc(),

  esm({ register: 'src/hosts/node/preload-module.ts' }, { external: ['./register.cjs'] }),
  launched('register', 'src/hosts/node/preload.ts'),
  commonjs({ 'loader-hooks': 'src/hosts/node/loader-hooks.ts' }),
  commonjs({ 'register-input': 'src/hosts/node/preload-input.ts' }),
  esm({ 'hooks-thread': 'src/hosts/node/hooks-thread.ts' }),

  // This library is ES modules only, and needs mending.
  commonjs({ 'import-meta-resolve': 'import-meta-resolve' }, { packages: 'bundle', plugins: [libraryPatches] }),
  // Most applications start from an index.html, and each library that reads it loads faster as one file.
  commonjs(
    pageLibraries.map((name) => `build/${name}.mjs`),
    { packages: 'bundle', minify: true },
  ),

  // Tests and benchmarks reach the bus and the codec through this; it is not published.
  esm({ internals: 'test/support/internals.ts' }, { outdir: '.build' }),
])
chmodSync('dist/cli.cjs', 0o755)
