import { realpathSync, statSync } from 'node:fs'
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { endAtRemote, toPlans } from '../../config/entries.ts'
import { badArgument, invalid } from '../../protocol/errors.ts'
import { type ChainSettings, isUsers, type LoaderPlan, programId, shippedPlan } from '../../protocol/plan.ts'
import type { ServiceOptions } from '../types.ts'
import { cacheFolder, nodeConditions } from './environment.ts'

/** The options, checked and complete. */
export interface Configuration {
  /** The loaders of each thread, first thread first. */
  readonly threads: readonly LoaderPlan[][]
  readonly settings: ChainSettings
  readonly timeout: number
  readonly prefetch: boolean
  readonly busSize: number
  readonly host: NonNullable<ServiceOptions['host']>
}

const megabyte = 1024 * 1024

export function configure(options: ServiceOptions): Configuration {
  if (typeof options !== 'object' || options === null) throw invalid('options', 'an object', options)
  const { loaders = [], conditions = [], prefetch = true, packageLoaders = false, trace = false, host = {} } = options
  if (!Array.isArray(loaders)) throw invalid('loaders', 'an array', loaders)
  if (!Array.isArray(conditions) || conditions.some((name) => typeof name !== 'string')) {
    throw invalid('conditions', 'an array of strings', conditions)
  }
  if (typeof prefetch !== 'boolean') throw invalid('prefetch', 'true or false', prefetch)
  if (typeof trace !== 'boolean') throw invalid('trace', 'true or false', trace)
  if (typeof packageLoaders !== 'boolean') throw invalid('packageLoaders', 'true or false', packageLoaders)
  if (typeof host !== 'object' || host === null) throw invalid('host', 'an object of functions', host)
  for (const [name, value] of Object.entries(host)) {
    if (typeof value !== 'function') throw invalid(`host.${name}`, 'a function', value)
  }
  const heap = checkBytes('loaderMemoryLimit', options.loaderMemoryLimit ?? 1024 * megabyte, 16 * megabyte)
  const root = options.root === undefined ? undefined : checkFolder('root', options.root)
  const timeout = checkTimeout('timeout', options.timeout ?? 30_000)
  return {
    threads: assignThreads([
      ...endAtRemote(loaders.map((entry, index) => toPlans(entry, `loaders[${index}]`))),
      [shippedPlan('default')],
    ]),
    settings: {
      run: { id: Math.random().toString(36).slice(2), program: programId() },
      base: root ?? process.cwd(),
      roots: root ? [root] : [],
      rootPackage: options.rootPackage === undefined ? undefined : checkFolder('rootPackage', options.rootPackage),
      conditions,
      nodeConditions: nodeConditions(),
      cacheFolder: cacheFolder(options.cache),
      cacheSize: checkBytes('cacheSize', options.cacheSize ?? 512 * megabyte, 1),
      timeout,
      heapMegabytes: Math.ceil(heap / megabyte),
      trace,
      hostFunctions: Object.keys(host),
      packageLoaders,
      endsAtRemote: 'remote' in Object(loaders.at(-1)),
    },
    timeout,
    prefetch,
    busSize: checkBytes('busSize', options.busSize ?? megabyte, 1, 512 * megabyte),
    host,
  }
}

export function checkTimeout(name: string, timeout: number): number {
  if (Number.isFinite(timeout) && timeout > 0) return timeout
  throw invalid(name, 'a finite number of milliseconds above 0', timeout)
}

function checkBytes(name: string, bytes: number, least: number, most = 2 ** 40): number {
  if (Number.isInteger(bytes) && bytes >= least && bytes <= most) return bytes
  throw invalid(name, `a whole number of bytes from ${least} to ${most}`, bytes)
}

function checkFolder(name: string, root: string | URL): string {
  if (typeof root !== 'string' && !(root instanceof URL)) throw invalid(name, 'a path or a file: URL', root)
  const path = String(root).startsWith('file:') ? fileURLToPath(root) : resolve(String(root))
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return realpathSync.native(path)
  throw badArgument(`${name} must be a folder, and ${path} is not one`)
}

/** Each entry with a user's code has a thread of its own. Ours ride on a neighbour's. */
function assignThreads(entries: LoaderPlan[][]): LoaderPlan[][] {
  const threads: LoaderPlan[][] = [[]]
  for (const loaders of entries) {
    const last = threads.at(-1) as LoaderPlan[]
    if (loaders.some(isUsers) && last.some(isUsers)) threads.push(loaders)
    else last.push(...loaders)
  }
  return threads
}
