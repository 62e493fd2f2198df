// The options that every command shares, and the service that they describe.
import { type Command, Option } from 'commander'
import {
  createLoaderService,
  environmentLoaders,
  findRoot,
  type LoaderEntry,
  type LoaderService,
  type ServiceOptions,
} from '../index.ts'
import { reportFailure } from './failure.ts'
import { collectConditions, collectLoader, parseFolder, parseMilliseconds } from './values.ts'

export interface SharedFlags {
  /** Set by the commands that need events. */
  trace?: boolean
  loader?: LoaderEntry[]
  root?: string
  timeout?: number
  prefetch: boolean
  conditions?: string[]
  cache: boolean
  /** False for an application, which brings no loaders. */
  packageLoaders?: boolean
  engine: 'quickjs' | 'quickjs-wasi' | 'node'
}

export function addSharedOptions(command: Command): Command {
  return command
    .option(
      '--loader <entry>',
      'a path, package name or JSON entry; repeat for a chain',
      collectLoader.bind(undefined, command),
    )
    .option('--root <folder>', 'whose files may be loaded (default: the nearest with a package.json)', parseFolder)
    .option('--timeout <ms>', 'longest time for one request (default: 30000)', parseMilliseconds)
    .option('--no-prefetch', 'do not resolve static imports ahead of the engine')
    .option('--no-cache', 'do not read or write the disk cache')
    .option('--conditions <names>', 'export conditions, comma-separated or repeated', collectConditions)
    .addOption(
      new Option('--engine <name>', 'the JavaScript engine')
        .choices(['quickjs', 'quickjs-wasi', 'node'])
        .default('quickjs'),
    )
}

export function serviceOptions(flags: SharedFlags, folder: string): ServiceOptions {
  const { loader = [], root = findRoot(folder), timeout, prefetch, conditions, cache, packageLoaders = true } = flags
  return {
    loaders: [...environmentLoaders(), ...loader],
    root,
    timeout,
    prefetch,
    conditions,
    cache,
    packageLoaders,
    trace: flags.trace,
  }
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
