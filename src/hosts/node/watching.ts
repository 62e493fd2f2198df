// Under `node --watch`, Node tells its parent of the modules that it loads. This adds what else they were made from.
import { pathToFileURL } from 'node:url'
import { pathFrom } from '../../files/paths.ts'
import type { LoaderEntry } from '../../service/types.ts'
import type { Chain } from './chain.ts'

export function reportSideFiles(chain: Chain): void {
  if (!process.env.WATCH_REPORT_DEPENDENCIES || !process.send) return
  const reported = new Set<string>()
  let isDue = false

  function report(keys: string[]): void {
    const urls = keys.filter((key) => key.startsWith('file:') && !reported.has(key))
    for (const url of urls) reported.add(url)
    if (urls.length > 0 && process.connected) process.send?.({ 'watch:import': urls })
  }

  function flush(): void {
    if (isDue) report(chain.service.sources())
    isDue = false
  }

  // Listing the sources takes as long as there are modules, so it is done once for many.
  chain.onLoad = () => {
    if (!isDue) setImmediate(flush)
    isDue = true
  }
  process.on('exit', flush)
  const base = pathFrom('.', chain.options.root ?? '.')
  report((chain.options.loaders ?? []).flatMap(namesIn).map((name) => pathToFileURL(pathFrom(base, name)).href))
}

/** The loaders of an entry that are files of the project's. */
function namesIn(entry: LoaderEntry): string[] {
  if (typeof entry === 'string' || entry instanceof URL)
    return /^(?:[./]|file:)/.test(String(entry)) ? [String(entry)] : []
  if ('group' in entry) return entry.group.flatMap(namesIn)
  return 'use' in entry ? namesIn(entry.use) : []
}
