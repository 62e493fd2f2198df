import { Disk } from '../../files/disk.ts'
import { contains, installedPackageOf } from '../../files/paths.ts'
import type { LoaderContext } from '../../loader/types.ts'
import { type ChainSettings, type Filter, isShipped } from '../../protocol/plan.ts'
import { orNothing } from '../../system/or-nothing.ts'
import { keepFilter, keptFilter } from '../../warm/filters.ts'
import { contextOf, locateLoader } from '../starting/node-resolver.ts'
import type { Reads } from '../starting/reads.ts'
import type { CachedLoader } from './index.ts'
import { loaderFiles } from './loader-code.ts'

/** Keeps the filter that a loader has just given, with the way to that loader, its code and what it read. */
export function keepOwnFilter(
  filter: Filter,
  { variables, contents, places }: Reads,
  { plan, context, url, startedAt }: CachedLoader,
): void {
  // A context is made from these.
  const settings = context as LoaderContext & ChainSettings
  if (JSON.stringify(keptFilter(plan, settings)) === JSON.stringify(filter)) return
  orNothing(() => {
    const disk = new Disk()
    const afresh = contextOf(settings, disk)
    // An upgrade may move a link, and leave the old files as they were.
    const [[found, code], way] = disk.track((): [string, string[]] =>
      isShipped(plan.use) ? [url, []] : [locateLoader(plan.use, afresh), loaderFiles(url, afresh)],
    )
    // An installed package stands for its files, and our own cache is read while a loader is compiled.
    const isSetting = (path: string) => !installedPackageOf(path) && !contains(settings.cacheFolder as string, path)
    const read = [...code, ...[...contents].filter(isSetting)]
    const [entries, looks] = disk.track(() => [...places].filter(isSetting).map((path) => disk.locate(path)))
    const basis = disk.byContent(way + looks + disk.basisNow(read))
    // The loader may have been imported from something else than is there now.
    const seen = [...read, ...entries.flatMap(({ kind, path }) => (kind === 'file' ? path : []))]
    const isAsImported = found === url && seen.every((path) => disk.isUnchangedSince(path, startedAt))
    if (isAsImported) keepFilter(plan, settings, filter, basis, [...variables])
  })
}
