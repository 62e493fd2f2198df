import defaultResolver from '../../../loaders/default/index.ts'
import { Disk } from '../../files/disk.ts'
import { Packages } from '../../files/packages.ts'
import { contains } from '../../files/paths.ts'
import { Tsconfigs } from '../../files/tsconfig.ts'
import type { LoaderContext, LoaderResult } from '../../loader/types.ts'
import type { RequestKind } from '../../protocol/messages.ts'
import type { ChainSettings } from '../../protocol/plan.ts'
import { orNothing } from '../../system/or-nothing.ts'

/** What a loader is told, but for its place, with a new view of the disk. */
export function contextOf(settings: ChainSettings, disk = new Disk()): LoaderContext {
  const packages = new Packages(disk)
  return { ...settings, place: '', disk, packages, tsconfigs: new Tsconfigs(packages, settings.tsconfig) }
}

export type NodeResolver = (specifier: string, referrer: string | null, kind?: RequestKind) => LoaderResult

/** Finds a loader's own code. That runs on Node with the host's rights, so it has Node's conditions and no confinement. */
export function nodeResolver(context: LoaderContext): NodeResolver {
  const resolver = defaultResolver({}, {}, context)
  return (specifier, referrer, kind = 'import') =>
    resolver.resolve({ referrer, specifier, kind, attributes: {}, platform: 'node', data: undefined })
}

/** The key of a loader that the user has named. A program must not get its own file run under that name. */
export function locateLoader(use: string, context: LoaderContext): string {
  const { untrustedFrom: base } = context
  const isElsewhere = base !== undefined && !contains(context.base, base)
  const own = isElsewhere ? orNothing(() => nodeResolver({ ...context, base })(use, null)) : undefined
  return (own ?? nodeResolver(context)(use, null)).key
}
