// Under `node --watch`, Node tells its parent of the modules that it loads. This adds what else they were made from.
import { pathToFileURL } from 'node:url'
import { toPlans } from '../../config/entries.ts'
import { pathFrom } from '../../files/paths.ts'
import type { LoaderPlan } from '../../protocol/plan.ts'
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
  const plans = (chain.options.loaders ?? []).flatMap((entry, index) => toPlans(entry, `loaders[${index}]`))
  report(plans.flatMap(namesIn).map((name) => pathToFileURL(pathFrom(base, name)).href))
}

/** The loaders that are files of the project's. */
const namesIn = ({ use, placement }: LoaderPlan): string[] =>
  placement?.loaders.flatMap(namesIn) ?? (/^(?:[./]|file:)/.test(use) ? [use] : [])
