// What a service takes from the process that it runs in.

import { realpathSync, statSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { badArgument } from '../protocol/errors.ts'

export const nodeFlags = (): string => `${process.env.NODE_OPTIONS ?? ''} ${process.execArgv.join(' ')}`

/** The export conditions that Node itself uses here, beside `import`, `require` and `default`. */
export function nodeConditions(): string[] {
  const addons = /--no-addons\b/.test(nodeFlags()) ? [] : ['node-addons']
  const sync = Reflect.get(process.features, 'require_module') ? ['module-sync'] : []
  return ['node', ...addons, ...sync, ...givenConditions()]
}

function givenConditions(): string[] {
  const flags = nodeFlags().replaceAll('"', '')
  return Array.from(flags.matchAll(/\s?(?:--conditions[= ]|(?<!\S)-C )\s*(\S+)/g), ([, name]) => name as string)
}

/** In NODE_OPTIONS, with its value. */
const preload = /(?<!\S)"?(?:--import|--require|-r|--(?:experimental.)?loader)(?:=|"?\s+)(?:"(?:\\.|[^"])*"|\S)+/g

/**
 * Node's options for a loader thread. A preload that registers loadline would start a service on each, without end.
 * Those of Yarn's Plug'n'Play stay, since no package can be found or read without them.
 */
export function loaderThreadOptions(): { execArgv: string[]; env: NodeJS.ProcessEnv | undefined } {
  const preloads = process.env.NODE_OPTIONS?.match(preload)
  // A worker that is given variables refuses the options in them that are for the whole process.
  const kept = preloads?.filter((option) => /\.pnp\.(?:cjs|loader\.mjs)"?$/.test(option)).join(' ')
  return {
    execArgv: givenConditions().map((name) => `--conditions=${name}`),
    env: kept === undefined ? undefined : { ...process.env, NODE_OPTIONS: kept },
  }
}

export const defaultCacheSize = 512 * 1024 * 1024

/** The `cache` option as a path. The default is in the user's own cache folder, never in a shared one. */
export function cacheFolder(option: string | boolean = true): string | undefined {
  if (typeof option === 'string') return resolve(option)
  const { XDG_CACHE_HOME, LOCALAPPDATA, HOME } = process.env
  const underHome = HOME && join(HOME, process.platform === 'darwin' ? 'Library/Caches' : '.cache')
  const parent = XDG_CACHE_HOME || (process.platform === 'win32' ? LOCALAPPDATA : underHome)
  return option && parent ? resolve(parent, 'loadline') : undefined
}

export const environmentTsconfig = (): string | undefined =>
  process.env.LOADLINE_TSCONFIG ? resolve(process.env.LOADLINE_TSCONFIG) : undefined

/** As for `tsc --project`, a folder stands for its tsconfig.json. */
export function checkTsconfig(path: string): string {
  const file = statSync(path, { throwIfNoEntry: false })?.isDirectory() ? join(path, 'tsconfig.json') : path
  if (statSync(file, { throwIfNoEntry: false })?.isFile())
    return join(realpathSync.native(dirname(file)), basename(file))
  throw badArgument(`tsconfig must be a file, and ${file} is not one`)
}

/** The secret that a server and its clients share. The error never shows it. */
export function checkToken(name: string, token: unknown): string | undefined {
  if (token === undefined || (typeof token === 'string' && /^[!-~]+$/.test(token))) return token
  throw badArgument(`${name} must be a string of visible ASCII characters`)
}

export const environmentToken = (): string | undefined =>
  checkToken('LOADLINE_TOKEN', process.env.LOADLINE_TOKEN || undefined)
