// Builds dist/executable: the code that `loadline pack --executable` puts into Node, with every library bundled.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, join, resolve } from 'node:path'
import { build } from 'esbuild'

const standIns = {
  name: 'stand-ins',
  setup(bundler) {
    bundler.onResolve({ filter: /\/(start-thread|engine-bytes)\.ts$/ }, ({ path }) => ({
      path: resolve('src/pack/inside', basename(path)),
    }))
    // An executable parses no options, compiles no TypeScript, and has one engine and no loaders of the user's.
    const unused = /^commander$|\/(typescript|node-hooks|hosts\/node)\/index\.ts$|\/(typescript-import|body-cache)\.ts$/
    bundler.onResolve({ filter: unused }, () => ({ external: true, sideEffects: false }))
  },
}

function licenceIn(folder) {
  const { name, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
  const text = file ? readFileSync(join(folder, file), 'utf8') : license
  return `/*! Includes ${name}.\n${text.replaceAll('*/', '* /')}*/\n`
}

/** `commonjs` has the options of the other CommonJS bundles. */
export async function buildExecutableParts(commonjs) {
  const { metafile } = await build({
    ...commonjs,
    packages: 'bundle',
    outdir: 'dist/executable',
    // Names stay, since those of errors and classes are printed.
    minifyWhitespace: true,
    metafile: true,
    plugins: [...commonjs.plugins, standIns],
    entryPoints: { start: 'src/pack/inside/start.ts', main: 'src/pack/inside/main.ts', thread: 'src/chain/thread.ts' },
  })
  for (const [path, { inputs }] of Object.entries(metafile.outputs)) {
    const packages = Object.keys(inputs).map((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? '.')
    writeFileSync(path, [...new Set(packages)].sort().map(licenceIn).join(''), { flag: 'a' })
  }
}
