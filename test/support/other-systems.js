// Runs the sources that deal in paths as Windows or macOS would, on a folder of this system. It stands in for their
// `path`, their file URLs and the ways in which their disks match names. It cannot show that a real one behaves so.
import fs from 'node:fs'
import { createRequire } from 'node:module'
import path from 'node:path'
import url from 'node:url'
import { buildSync } from 'esbuild'
import { project, repository } from './project.js'

const [{ text: bundle }] = buildSync({
  stdin: {
    contents: `export { default as createResolver } from './loaders/default/index.ts'
      export { folderSource } from './loaders/app/folder.ts'
      export { contextOf } from './src/chain/starting/node-resolver.ts'
      export { writeFully } from './src/system/output.ts'`,
    resolveDir: repository,
  },
  bundle: true,
  write: false,
  format: 'cjs',
  platform: 'node',
  packages: 'external',
  logLevel: 'error',
}).outputFiles

const fold = (name) => name.normalize().toLowerCase()

/** As NTFS makes the first of them. */
function shortName(name) {
  const [, stem, extension = ''] = /^\.?(.*?)(\.[^.]*)?$/.exec(name)
  return `${stem.replaceAll('.', '').slice(0, 6)}~1${extension.slice(0, 4)}`
}

/** `volume` is where `files` appear, and `touched` lists every path that was put to the disk. */
export function system(platform, volume, files, builtins = {}) {
  const windows = platform === 'win32'
  const paths = windows ? path.win32 : path.posix
  const { root } = project(files)
  const touched = []

  /** The names on the way to a path as the disk spells them, or as given where nothing has that name. */
  function namesOf(given) {
    touched.push(given)
    const start = paths.parse(given).root
    if (fold(start) !== fold(volume)) return ['another volume']
    const names = []
    for (const part of given.slice(start.length).split(paths.sep).filter(Boolean)) {
      const folder = path.join(root, ...names)
      const there = fs.existsSync(folder) && fs.statSync(folder).isDirectory() ? fs.readdirSync(folder) : []
      const wanted = fold(windows ? part.replace('::$DATA', '') : part)
      names.push(there.find((name) => fold(name) === wanted || (windows && fold(shortName(name)) === wanted)) ?? part)
    }
    return names
  }

  const here = (given) => path.join(root, ...namesOf(given))
  const disk = { ...fs }
  for (const name of ['existsSync', 'lstatSync', 'statSync', 'openSync', 'readdirSync', 'readFileSync']) {
    disk[name] = (given, ...rest) => fs[name](here(given), ...rest)
  }
  disk.realpathSync = {
    native(given) {
      fs.statSync(here(given))
      return paths.join(volume, ...namesOf(given))
    },
  }
  const urls = {
    ...url,
    fileURLToPath: (given) => url.fileURLToPath(given, { windows }),
    pathToFileURL: (given) => url.pathToFileURL(given, { windows }),
  }
  const modules = { 'node:fs': disk, 'node:path': paths, 'node:url': urls, ...builtins }
  const require = (name) => modules[name] ?? createRequire(path.join(repository, 'dist/_'))(name)
  const module = { exports: {} }
  const ownProcess = Object.create(process, { platform: { value: platform }, getBuiltinModule: { value: require } })
  new Function('module', 'require', 'process', bundle)(module, require, ownProcess)

  /** The key that a guest under `base` gets, or the error's code. */
  function resolverAt(base) {
    const context = module.exports.contextOf({ base, roots: [base], conditions: [], nodeConditions: [] })
    const resolver = module.exports.createResolver({}, {}, context)
    return (specifier, referrer = null, kind = 'import') => {
      try {
        return resolver.resolve({ specifier, referrer, kind, attributes: {}, platform: 'sandbox' }).key
      } catch (error) {
        return error.code ?? error.stack
      }
    }
  }

  return { ...module.exports, resolverAt, touched }
}
