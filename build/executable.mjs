// Builds dist/executable: the code that `loadline pack --executable` puts into Node, with every library bundled.
import { resolve } from 'node:path'
import { commonjs } from './bundles.mjs'
import { licenceIn } from './licences.mjs'

const standIns = {
  name: 'stand-ins',
  setup(bundler) {
    const inside = (file) => () => ({ path: resolve('src/pack/inside', file) })
    bundler.onResolve({ filter: /\/(start-thread|engine-file|builtins-file)\.ts$/ }, inside('assets.ts'))
    bundler.onResolve({ filter: /\/load-apart\.ts$/ }, inside('load-apart.ts'))
    // An executable parses no options, compiles no TypeScript, and has one engine and no loaders of the user's.
    const unused =
      /^commander$|\/emscripten\/sandbox\.ts$|\/(typescript|node-hooks|hosts\/node|cache)\/index\.ts$|\/(typescript-import|node\/command)\.ts$/
    bundler.onResolve({ filter: unused }, () => ({ external: true, sideEffects: false }))
  },
}

export function buildExecutableParts() {
  const entryPoints = {
    start: 'src/pack/inside/start.ts',
    main: 'src/pack/inside/main.ts',
    thread: 'src/chain/thread.ts',
  }
  return commonjs(entryPoints, {
    packages: 'bundle',
    outdir: 'dist/executable',
    // Names stay, since those of errors and classes are printed.
    minifyWhitespace: true,
    plugins: [standIns],
    ownLicence: licenceIn('.'),
  })
}
