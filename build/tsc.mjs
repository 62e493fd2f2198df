// Builds dist/tsc.cjs: TypeScript's compiler, for the files that oxc cannot do alone. As a dependency it would be seven
// times the size, and its `tsc` command could take the place of the user's own.
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { launched } from './bundles.mjs'

const require = createRequire(import.meta.url)

/** tsc's rules for metadata mention arrays, functions and promises. Any other global is told apart when the code runs. */
function library() {
  const ts = require('typescript6')
  const printer = ts.createPrinter({ removeComments: true })
  const print = (name) => {
    const text = readFileSync(require.resolve(`typescript6/lib/lib.${name}.d.ts`), 'utf8')
    return printer.printFile(ts.createSourceFile(`${name}.d.ts`, text, ts.ScriptTarget.Latest))
  }
  // @types/node has this apart from `Buffer`, in a file that no import leads to.
  const buffer = 'interface BufferConstructor { new (): Buffer }'
  return ['es5', 'es2015.promise', 'es2015.symbol'].map(print).join('') + buffer
}

export function buildTsc() {
  const contents = `exports.ts = require('typescript6'); exports.library = ${JSON.stringify(library())}`
  const entry = {
    name: 'tsc',
    setup(bundler) {
      bundler.onResolve({ filter: /^tsc$/ }, ({ path }) => ({ path, namespace: 'tsc' }))
      bundler.onLoad({ filter: /./, namespace: 'tsc' }, () => ({ contents, resolveDir: '.' }))
    },
  }
  return launched('tsc', 'tsc', {
    packages: 'bundle',
    minify: true,
    external: ['source-map-support'],
    plugins: [entry],
    sourcemap: false,
  })
}
