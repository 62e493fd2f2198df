// `loadline run --watch`: a fresh engine for each run, on one warm service.

import { basename, join, relative } from 'node:path'
import type { LoaderError, LoaderService } from '../index.ts'
import { pathOfKey } from '../loader/index.ts'
import { reportFailure } from './failure.ts'
import { foldersUpTo, SourceWatcher } from './source-watcher.ts'
import { printable } from './terminal.ts'

/** How often a program that is still running is checked for new imports. */
const refreshMilliseconds = 250
const namesShown = 5

/** `application` is the folder or archive that the program comes from, if it is one. */
export async function watchProgram(
  service: LoaderService,
  run: (signal: AbortSignal) => Promise<void>,
  application?: string,
): Promise<never> {
  const root = String(service.options.root)
  const manifest = join(root, 'package.json')
  const watcher = new SourceWatcher(root)
  // A package.json can decide how anything resolves, and an application's keys name no files.
  const affectsAll = (path: string): boolean => path === application || basename(path) === 'package.json'
  for (;;) {
    const startedAt = Date.now()
    const restart = new AbortController()
    const refresh = (suspects: string[] = []): void => {
      const files = service.sources().flatMap((key) => pathOfKey(key) ?? [])
      const folders = suspects.length > 0 ? foldersUpTo(root, [...suspects, ...files.filter(isOwn)]) : []
      const manifests = foldersUpTo(root, files).map((folder) => join(folder, 'package.json'))
      watcher.watch([application ?? manifest, manifest, ...manifests, ...files, ...suspects], folders, startedAt)
    }
    // Folders are let go now, since a loader may write a log or a recording into one.
    refresh()
    if (application) watcher.watchTree(application)
    let modules = 0
    const timer = setInterval(() => {
      if (modules !== service.statistics().modules) refresh()
      modules = service.statistics().modules
    }, refreshMilliseconds)
    const end = (outcome: string, suspects?: string[]): void => {
      clearInterval(timer)
      refresh(suspects)
      console.error(`loadline: ${outcome}. Waiting for changes`)
    }
    const running = run(restart.signal).then(
      () => end('finished'),
      (error: unknown) => {
        if (restart.signal.aborted) return clearInterval(timer)
        reportFailure(error)
        end('failed', suspectsOf(error as Partial<LoaderError>, service, manifest))
      },
    )
    const changed = await watcher.changes()
    restart.abort()
    await running
    service.invalidate(...changed, ...(changed.some(affectsAll) ? service.sources() : []))
    const names = changed.slice(0, namesShown).map((path) => printable(relative(root, path)))
    console.error(`loadline: ${names.join(', ')}${changed.length > namesShown ? ' and more' : ''} changed`)
  }
}

const isOwn = (path: string): boolean => !/[\\/]node_modules[\\/]/.test(path)

/** A module that failed to load is not in the map, and it is unknown what would mend it. These are near the cause. */
function suspectsOf(error: Partial<LoaderError>, service: LoaderService, manifest: string): string[] {
  const { specifier, referrer } = Object(error) as Partial<LoaderError>
  if (specifier === undefined) return []
  let key = URL.canParse(specifier, referrer ?? undefined) ? new URL(specifier, referrer ?? undefined).href : ''
  try {
    key = service.resolveSync({ specifier, referrer }, { body: false }).key
  } catch {
    // It is missing, and would be where its specifier says.
  }
  return [manifest, pathOfKey(key) ?? manifest]
}
