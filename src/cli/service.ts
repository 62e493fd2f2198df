// The options that every command shares, and the service that they describe.
import { type Command, Option } from 'commander'
import { createLoaderService, findRoot, type LoaderEntry, type LoaderService } from '../index.ts'
import { reportFailure } from './failure.ts'
import { collectConditions, collectLoader, parseFolder, parseMilliseconds } from './values.ts'

export interface SharedFlags {
  loader?: LoaderEntry[]
  root?: string
  timeout?: number
  prefetch: boolean
  conditions?: string[]
  engine: 'quickjs'
}

export function addSharedOptions(command: Command): Command {
  return command
    .option('--loader <entry>', 'a path, package name or JSON entry; repeat for a chain', collectLoader)
    .option('--root <folder>', 'whose files may be loaded (default: the nearest with a package.json)', parseFolder)
    .option('--timeout <ms>', 'longest time for one request (default: 30000)', parseMilliseconds)
    .option('--no-prefetch', 'do not resolve static imports ahead of the engine')
    .option('--conditions <names>', 'export conditions, comma-separated or repeated', collectConditions)
    .addOption(new Option('--engine <name>', 'the JavaScript engine').choices(['quickjs']).default('quickjs'))
}

/** Does a command's work with a service for the code in `folder`, and reports its failure. */
export async function withService(
  flags: SharedFlags,
  folder: string,
  work: (service: LoaderService) => void | Promise<void>,
): Promise<void> {
  const { loader: loaders, root = findRoot(folder), timeout, prefetch, conditions } = flags
  const service = createLoaderService({ loaders, root, timeout, prefetch, conditions })
  try {
    await work(service)
  } catch (error) {
    // Before closing, which a slow loader can hold up.
    reportFailure(error)
  }
  // Only a user's loader can have a close hook, and an idle service does not keep the process alive.
  if (loaders) await service.close()
}
