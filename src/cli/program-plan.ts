import type { Command } from 'commander'
import { type Application, type ApplicationFlags, chainWith, findApplication } from './application.ts'
import { type Location, locate } from './locations.ts'
import { locatePreloads, type Preloads } from './preloads.ts'
import type { SharedFlags } from './service.ts'

interface ProgramPlan<Flags> {
  application: Application | undefined
  preloads: Preloads
  location: Location
  flags: Flags
}

/** Where the program that `entry` names is, and the flags with the chain that loads it. */
export function planProgram<Flags extends SharedFlags & ApplicationFlags>(
  entry: string,
  given: Flags,
  command: Command,
): ProgramPlan<Flags> {
  const application = findApplication(entry, given, command)
  const preloads = locatePreloads(given.preload ?? [], application?.root)
  // The root is the user's own project, never the application, so that an application brings no loaders.
  const folder = (!given.loader && preloads.folder) || process.cwd()
  const location = application ? { key: application.key, folder } : locate(entry)
  const flags = application ? { ...given, loader: chainWith(application, given.loader), packageLoaders: false } : given
  return { application, preloads, location, flags }
}
