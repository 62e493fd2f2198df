// Makes a Node single executable: a copy of the running Node, with loadline and an application inside.
import { execFile } from 'node:child_process'
import { chmod, copyFile, mkdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { LoaderError } from '../protocol/errors.ts'
import type { LoaderService } from '../service/types.ts'
import { writeArchive } from './archive.ts'
import { listContents } from './contents.ts'
import { assets, type Settings } from './inside/assets.ts'
import { bundlePreloads } from './preloads.ts'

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
      [assets.engine]: require.resolve('@jitl/quickjs-wasmfile-release-sync/wasm'),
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
    await execute(
      process.execPath,
      require.resolve('postject/dist/cli.js'),
      executable,
      'NODE_SEA_BLOB',
      'blob',
      ...options,
    )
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
