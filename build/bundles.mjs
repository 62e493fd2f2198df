// The three kinds of bundle. In each, source may call `require` to load a library on first use.
import { createHash } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { guestCode } from './guest-code.mjs'
import { appendLicences } from './licences.mjs'

/** A test build has a map beside each bundle. No comment names it, so Node runs the same text as it does for users. */
const sourcemap = process.argv.includes('--source-maps') && 'external'

/** Names this source, so that no other build takes its caches for its own. */
const buildId = ['src', 'loaders']
  .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
  .flatMap((entry) => (entry.isFile() ? join(entry.parentPath, entry.name) : []))
  .sort()
  .reduce((sum, path) => sum.update(readFileSync(path)), createHash('sha256').update(readFileSync('package.json')))
  .digest('hex')
  .slice(0, 16)

async function bundle({ plugins = [], ownLicence, ...options }) {
  const { metafile } = await build({
    bundle: true,
    platform: 'node',
    target: 'node20',
    packages: 'external',
    outdir: 'dist',
    logLevel: 'warning',
    metafile: true,
    sourcemap,
    plugins: [guestCode, ...plugins, ...(options.packages === 'bundle' ? [] : [webPlatformApart])],
    ...options,
    define: { buildId: JSON.stringify(buildId), ...options.define },
  })
  appendLicences(metafile, ownLicence)
}

export function esm(entryPoints, options) {
  const js = "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);"
  return bundle({ entryPoints, format: 'esm', banner: { js }, ...options })
}

/** It spares a thread or the command the start of Node's ES module loader. */
export function commonjs(entryPoints, options) {
  return bundle({
    entryPoints,
    format: 'cjs',
    outExtension: { '.js': '.cjs' },
    define: { 'import.meta.url': 'importMetaUrl' },
    banner: { js: "'use strict';const importMetaUrl = require('node:url').pathToFileURL(__filename).href;" },
    ...options,
  })
}

/** A CommonJS bundle, and the launcher that runs it from V8's code cache. */
export async function launched(name, entry, { hashbang = '', plugins = [], ...options } = {}) {
  const withoutImport = { plugins: [importApart, ...plugins], supported: { 'dynamic-import': false } }
  await commonjs({ [`${name}.bundle`]: entry }, { ...options, ...withoutImport })
  await commonjs({ [name]: 'src/launcher.ts' }, { banner: { js: `${hashbang}'use strict';` } })
}

/** Code from that cache has no `import()`, and so gets it from a file of its own. */
const importApart = {
  name: 'import-apart',
  setup(bundler) {
    bundler.onResolve({ filter: /\/import-module\.ts$/ }, () => ({ path: 'import-module', namespace: 'apart' }))
    bundler.onResolve({ filter: /import-module\.cjs$/ }, ({ path }) => ({ path, external: true }))
    const contents = "export const importModule = (url) => require('./import-module.cjs').importModule(url)"
    bundler.onLoad({ filter: /./, namespace: 'apart' }, () => ({ contents }))
  },
}

/** A plugin that leaves what `filter` matches out of a bundle, which then loads it from `path`. */
export const apart = (filter, path) => ({
  name: 'apart',
  setup: (bundler) => bundler.onResolve({ filter }, () => ({ path, external: true })),
})

/** Only an executable, which has no files beside it, takes the web platform in. */
const webPlatformApart = apart(/^\.\/platform\.ts$/, './web-platform.cjs')
