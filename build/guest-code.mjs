import { relative, resolve } from 'node:path'
import { build } from 'esbuild'
import { licencesOf } from './licences.mjs'

/** A file's own `export` would bring esbuild's helpers, which each guest would have to parse and run. */
async function entryFor(path) {
  const { metafile } = await build({ entryPoints: [path], write: false, format: 'esm', metafile: true })
  const names = Object.values(metafile.outputs)[0].exports.join()
  const contents = `import { ${names} } from ${JSON.stringify(resolve(path))}; module.exports = { ${names} }`
  return { contents, resolveDir: '.' }
}

/** `import source from 'guest:./file.ts'` gives that file, bundled, as the text of `(function (module) { ... })`. */
export const guestCode = {
  name: 'guest-code',
  setup(bundler) {
    bundler.onResolve({ filter: /^guest:/ }, ({ path, resolveDir }) => ({
      path: relative('.', resolve(resolveDir, path.slice('guest:'.length))),
      namespace: 'guest',
    }))
    bundler.onLoad({ filter: /./, namespace: 'guest' }, async ({ path }) => {
      const options = { bundle: true, write: false, format: 'cjs', target: 'es2022', metafile: true }
      // Names stay, since those of functions and classes are printed.
      const minified = { minifyWhitespace: true, minifySyntax: true }
      const { outputFiles, metafile } = await build({ ...options, ...minified, stdin: await entryFor(path) })
      const contents = `(function(module){"use strict";${outputFiles[0].text}${licencesOf(metafile.inputs)}})`
      return { contents, loader: 'text' }
    })
  },
}
