import { relative, resolve } from 'node:path'
import { build } from 'esbuild'
import { licencesOf } from './licences.mjs'

/** `import source from 'guest:./file.ts'` gives that file, bundled, as the text of `(function (module) { ... })`. */
export const guestCode = {
  name: 'guest-code',
  setup(bundler) {
    bundler.onResolve({ filter: /^guest:/ }, ({ path, resolveDir }) => ({
      path: relative('.', resolve(resolveDir, path.slice('guest:'.length))),
      namespace: 'guest',
    }))
    bundler.onLoad({ filter: /./, namespace: 'guest' }, async ({ path }) => {
      const options = { bundle: true, write: false, format: 'cjs', target: 'es2022', minifyWhitespace: true }
      const { outputFiles, metafile } = await build({ ...options, metafile: true, entryPoints: [path] })
      const contents = `(function(module){"use strict";${outputFiles[0].text}${licencesOf(metafile.inputs)}})`
      return { contents, loader: 'text' }
    })
  },
}
