// Makes a Node single executable: a copy of the running Node, with loadline and an application inside.
import { execFile } from 'node:child_process'
import { chmod, copyFile, mkdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import type { Loader, Plugin } from 'esbuild'
import type { LoaderService } from '../index.ts'
import { guestBuiltins, LoaderError, types } from '../loader/index.ts'
import { listContents, writeArchive } from './archive.ts'
import { assets, preloadOrigin, type Settings } from './inside/assets.ts'

export interface Program extends Settings {
  /** Loads the application and its preloads, as `loadline run` would. */
  service: LoaderService
}

const prebuilt = (name: string): string => fileURLToPath(new URL(`./executable/${name}`, import.meta.url))
const fuse = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2'

/** `folder` holds the application's archive. Gives the executable's path. */
export async function buildExecutable(folder: string, program: Program, signal: AbortSignal): Promise<string> {
  const execute = (command: string, ...args: string[]) => step(command, args, folder, signal)
  const executable = join(folder, 'program.exe')
  const isMac = process.platform === 'darwin'
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number)
  const nodeInjects = major > 25 || (major === 25 && minor >= 5)

  // The path of `main` is written into the executable, so it is a relative one.
  await copyFile(prebuilt(assets.start), join(folder, assets.start))
  const configuration = {
    main: assets.start,
    output: nodeInjects ? executable : 'blob',
    disableExperimentalSEAWarning: true,
    assets: {
      [assets.start]: assets.start,
      [assets.main]: prebuilt(assets.main),
      [assets.thread]: prebuilt(assets.thread),
      [assets.engine]: require.resolve('quickjs-wasi/quickjs.wasm'),
      [assets.builtins]: prebuilt(`../${assets.builtins}`),
      [assets.application]: assets.application,
      ...(await writeSettings(folder, program)),
    },
  }
  await writeFile(join(folder, 'sea.json'), JSON.stringify(configuration))
  await execute(process.execPath, nodeInjects ? '--build-sea' : '--experimental-sea-config', 'sea.json')

  if (!nodeInjects) {
    await copyFile(process.execPath, executable)
    await chmod(executable, 0o755)
    if (isMac) await execute('codesign', '--remove-signature', executable)
    const options = ['--sentinel-fuse', fuse, '--macho-segment-name', 'NODE_SEA']
    const postject = require.resolve('postject/dist/cli.js')
    await execute(process.execPath, postject, executable, 'NODE_SEA_BLOB', 'blob', ...options)
  }
  if (isMac) await execute('codesign', '--sign', '-', executable)
  return executable
}

/** Writes the settings and the preloads that they name, and gives them as assets. */
async function writeSettings(folder: string, { service, ...settings }: Program): Promise<Record<string, string>> {
  const written: string[] = [assets.settings]
  if (settings.preload.length > 0) {
    const bundled = join(folder, 'preloads')
    const archive = join(folder, assets.preloads)
    await mkdir(bundled)
    settings.preload = await bundlePreloads(settings, service, bundled)
    await writeArchive(listContents(bundled, archive).files, archive)
    written.push(assets.preloads)
  }
  await writeFile(join(folder, assets.settings), JSON.stringify(settings))
  return Object.fromEntries(written.map((name) => [name, name]))
}

/** Each step is a process of its own, so that Ctrl-C is heard during it. */
async function step(command: string, args: string[], cwd: string, signal: AbortSignal): Promise<void> {
  const env = { ...process.env, NODE_OPTIONS: '' }
  await promisify(execFile)(command, args, { cwd, env, signal, timeout: 600_000 }).catch((error) => {
    const message = `Cannot make an executable from ${process.execPath}. ${error.message}${error.stdout ?? ''}`
    throw new LoaderError(message.trim(), { code: 'ERR_PACK_FAILED' })
  })
}

const syntaxes: Record<string, Loader> = { [types.javascript]: 'js', [types.commonjs]: 'js', [types.json]: 'json' }

/**
 * A preload may live outside the application and import packages, so the preloads are bundled into `folder`, with one
 * copy of what they share. Gives their specifiers in the executable.
 */
async function bundlePreloads(settings: Settings, service: LoaderService, folder: string): Promise<string[]> {
  const { build } = require('esbuild') as typeof import('esbuild')
  const applicationRoot = new URL('/', settings.key).href
  const entryPoints: { in: string; out: string }[] = []
  const specifiers: string[] = []
  for (const specifier of settings.preload) {
    const { key } = await service.resolve({ specifier })
    const isPacked = key.startsWith(applicationRoot)
    const out = String(specifiers.length + 1)
    if (!isPacked) entryPoints.push({ in: key, out })
    specifiers.push(isPacked ? key : `${preloadOrigin}${out}.js`)
  }
  await build({
    entryPoints,
    outdir: folder,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'neutral',
    // Comments would name the folders of whoever packed it.
    minifyWhitespace: true,
    keepNames: true,
    logLevel: 'silent',
    plugins: [throughService(service, applicationRoot)],
  }).catch((error: Error) => {
    throw new LoaderError(`Cannot bundle the preloads. ${error.message}`, { code: 'ERR_PACK_FAILED' })
  })
  return specifiers
}

/** The chain finds and reads every module, so the same ones are chosen, and refused, as in `loadline run`. */
function throughService(service: LoaderService, applicationRoot: string): Plugin {
  return {
    name: 'loadline',
    setup(bundler) {
      // The bundle is an ES module, so a `require` of a builtin has to become an import, by way of a module.
      bundler.onResolve({ filter: /./, namespace: 'required' }, () => ({ external: true }))
      bundler.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
        contents: `import builtin from '${path}'; module.exports = builtin`,
      }))
      bundler.onResolve({ filter: /./ }, async ({ path, importer, kind, with: attributes }) => {
        try {
          const module = await service.resolve({
            referrer: importer || null,
            specifier: path,
            kind: kind === 'require-call' ? 'require' : 'import',
            attributes,
          })
          const isBuiltin = !module.body && guestBuiltins.some((name) => module.key === `node:${name}`)
          if (isBuiltin && kind === 'require-call') return { path: module.key, namespace: 'required' }
          const external = module.body === undefined || module.key.startsWith(applicationRoot)
          return { path: module.key, namespace: 'module', pluginData: module, external }
        } catch (error) {
          // Libraries try optional packages, and catch the failure when they run.
          if (kind === 'require-call' || kind === 'dynamic-import') return { external: true }
          return { errors: [{ text: (error as Error).message }] }
        }
      })
      bundler.onLoad({ filter: /./, namespace: 'module' }, ({ pluginData: { body, type }, with: attributes }) => ({
        contents: body,
        loader: attributes.type === 'bytes' ? 'binary' : attributes.type === 'text' ? 'text' : syntaxes[type],
      }))
    },
  }
}
