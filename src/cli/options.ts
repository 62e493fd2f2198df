// The options that commands share, the parsers of their values, and the service that they describe. commander reports
// what a parser throws as bad usage.
import { closeSync, openSync, readSync, realpathSync } from 'node:fs'
import { resolve } from 'node:path'
import { type Command, InvalidArgumentError, Option } from 'commander'
import {
  createLoaderService,
  environmentLoaders,
  findRoot,
  type LoaderEntry,
  type LoaderService,
  type ServiceOptions,
} from '../index.ts'
import { orNothing, statOf } from '../loader/index.ts'
import { reportFailure } from './failure.ts'

export interface SharedFlags {
  /** Set by the commands that need events. */
  trace?: boolean
  loader?: LoaderEntry[]
  root?: string
  timeout?: number
  prefetch: boolean
  conditions?: string[]
  tsconfig?: string
  cache: boolean
  trust?: boolean
  /** False for an application, which brings no loaders. */
  packageLoaders?: boolean
  engine: 'quickjs' | 'quickjs-wasi' | 'node'
}

export interface ApplicationFlags {
  entry?: string
  origin?: string
  preload?: string[]
}

export function addSharedOptions(command: Command): Command {
  return command
    .option('--loader <entry>', 'a path, package name or JSON entry; repeat for a chain', loaderCollector(command))
    .option('--root <folder>', 'whose files may be loaded (default: the nearest with a package.json)', parseFolder)
    .option('--trust', "let package.json's loaders run, with your full rights, for a sandboxed program")
    .option('--timeout <ms>', 'longest time for one request (default: 30000)', parseMilliseconds)
    .option('--no-prefetch', 'do not resolve static imports ahead of the engine')
    .option('--no-cache', 'do not read or write the disk cache')
    .option('--conditions <names>', 'export conditions, comma-separated or repeated', collectConditions)
    .option('--tsconfig <file>', 'for all TypeScript (default: the nearest to each file)', (path) => resolve(path))
    .addOption(
      new Option('--engine <name>', 'the JavaScript engine')
        .choices(['quickjs-wasi', 'quickjs', 'node'])
        .default('quickjs-wasi'),
    )
}

export function addApplicationOptions(command: Command): Command {
  return command
    .option('--entry <path>', "an application's first module, from its root (default: index.html's module scripts)")
    .option('--origin <url>', "an application's origin (default: loadline://app/)")
    .option('--preload <module>', 'evaluate this first; repeat for more', collectNames)
}

export function serviceOptions(flags: SharedFlags, folder: string): ServiceOptions {
  const { loader = [], timeout, prefetch, conditions, cache, packageLoaders = true } = flags
  // Node confines nothing, and its program has all the rights that a loader has.
  const isNode = flags.engine === 'node'
  return {
    loaders: [...environmentLoaders(), ...loader],
    root: flags.root ?? findRoot(folder) ?? (isNode ? folder : undefined),
    trust: isNode || flags.trust === true,
    timeout,
    prefetch,
    conditions,
    tsconfig: flags.tsconfig,
    cache,
    packageLoaders,
    trace: flags.trace,
  }
}

/** For an executable's chain. It behaves the same wherever it is started, so the environment adds no loaders. */
export function executableFlags(loader: LoaderEntry[], prefetch: boolean): SharedFlags {
  delete process.env.LOADLINE_LOADERS
  return { loader, prefetch, cache: false, packageLoaders: false, engine: 'quickjs-wasi' }
}

/** Does a command's work with a service for the code in `folder`, and reports its failure. */
export async function withService(
  flags: SharedFlags,
  folder: string,
  work: (service: LoaderService) => void | Promise<void>,
): Promise<void> {
  const service = createLoaderService(serviceOptions(flags, folder))
  try {
    await work(service)
  } catch (error) {
    // Before closing, which a slow loader can hold up.
    reportFailure(error)
  }
  await service.close()
}

export const isRelative = (name: string): boolean => /^\.\.?([/\\]|$)/.test(name)

/** The start of a file, with zeros for what cannot be read. The resolver says why. */
export function headOf(path: string, length: number): Buffer {
  const head = Buffer.alloc(length)
  const descriptor = orNothing(() => openSync(path, 'r'))
  if (descriptor === undefined) return head
  orNothing(() => readSync(descriptor, head))
  closeSync(descriptor)
  return head
}

const bytesPerUnit = { '': 1, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30 }
const longestTimer = 2 ** 31 - 1

/** Not a number, if the text is no size. */
function toBytes(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?(?:([kmg])(?:i?b)?|b)?$/.exec(text.toLowerCase()) ?? []
  return Math.floor(Number(amount) * bytesPerUnit[unit as keyof typeof bytesPerUnit])
}

function rangeParser(what: string, read: (text: string) => number, least: string | number, most: string | number) {
  return (text: string): number => {
    const value = read(text)
    if (value >= read(`${least}`) && value <= read(`${most}`)) return value
    throw new InvalidArgumentError(`Expected ${what} from ${least} to ${most}.`)
  }
}

const toWhole = (text: string): number => (/^\d+$/.test(text) ? Number(text) : Number.NaN)

export const sizeParser = (least: string, most: string) => rangeParser('a size', toBytes, least, most)
export const wholeNumberParser = (least: number, most: number) => rangeParser('a whole number', toWhole, least, most)
// Marked, so that an executable, which has no commander, leaves it out.
export const parseMilliseconds = /* @__PURE__ */ rangeParser('a number of milliseconds', Number, 1, longestTimer)

export function parseFolder(text: string): string {
  if (statOf(text)?.isDirectory()) return realpathSync(text)
  throw new InvalidArgumentError('There is no such folder.')
}

export const collectNames = (name: string, earlier: string[] = []): string[] => [...earlier, name]

function collectConditions(text: string, earlier: string[] = []): string[] {
  const conditions = text.split(',').map((name) => name.trim())
  if (conditions.includes('')) throw new InvalidArgumentError('Expected names, such as browser,development.')
  return [...earlier, ...conditions]
}

export const loaderCollector =
  (command: Command) =>
  (text: string, earlier: LoaderEntry[] = []): LoaderEntry[] => {
    if (text.trim() === '') throw new InvalidArgumentError('Expected a path, a package name or a JSON entry.')
    return [...earlier, /^\s*[{[]/.test(text) ? parseLoaderEntry(command, text) : anchorLoader(text)]
  }

/** It words its own errors, because commander's and the parser's quote the argument, which may hold a token. */
function parseLoaderEntry(command: Command, json: string): LoaderEntry {
  const entry: object =
    orNothing(() => JSON.parse(json)) ??
    command.error('error: a --loader entry is not JSON. Check its quotes, commas and brackets.')
  if ('use' in entry || 'group' in entry || 'remote' in entry) return anchorEntry(entry) as LoaderEntry
  command.error('error: a --loader entry needs "use", "group" or "remote", as in {"use":"./loader.js","options":{}}')
}

/** What is malformed is left for the service to refuse. */
function anchorEntry(entry: unknown): unknown {
  if (typeof entry === 'string') return anchorLoader(entry)
  const { use, group } = Object(entry)
  if (typeof use === 'string') return { ...(entry as object), use: anchorLoader(use) }
  return Array.isArray(group) ? { ...(entry as object), group: group.map(anchorEntry) } : entry
}

/** The service resolves loaders against the root, but a path in a command means the working folder. */
function anchorLoader(name: string): string {
  return isRelative(name) || statOf(name)?.isFile() ? resolve(name) : name
}
