// `loadline run --watch`. Each run has a thread of its own, so that even a busy one can be ended, and all share one
// warm chain, which gives each the files as they are then.
import { fstatSync, readdirSync, statSync } from 'node:fs'
import { basename, dirname, join, relative } from 'node:path'
import { pathToFileURL } from 'node:url'
import { Worker } from 'node:worker_threads'
import { loaderFiles } from '../chain/cache/loader-code.ts'
import { contextOf, locateLoader, nodeResolver } from '../chain/starting/node-resolver.ts'
import { printable } from '../cli/terminal.ts'
import { type Basis, basisOfError, namesIn } from '../files/basis.ts'
import { Disk } from '../files/disk.ts'
import { contains, installedPackageOf } from '../files/paths.ts'
import type { LoaderContext } from '../loader/types.ts'
import { isShipped } from '../protocol/plan.ts'
import { describeChain } from '../service/describe-chain.ts'
import { configure } from '../service/options.ts'
import { createLoaderService } from '../service/service.ts'
import type { ServiceOptions } from '../service/types.ts'
import { orNothing } from '../system/or-nothing.ts'
import type { Program, RunMessage } from './run.ts'
import { Watcher } from './watcher.ts'

const namesShown = 5

export async function watchProgram(options: ServiceOptions, program: Program): Promise<never> {
  const root = String(options.root ?? process.cwd())
  const watcher = new Watcher()
  for (;;) {
    const code = watchLoaders(options, watcher)
    code.addLoadersOf(root)
    const service = createLoaderService(options)
    let changed: string[]
    do {
      const folders = new Set([root])
      const worker = new Worker(new URL('./watched-run.cjs', import.meta.url), {
        workerData: { shared: service.share(), ...program },
        // It writes to the file descriptors itself. Node's pipes would ask its own streams for more, and end it.
        stdout: true,
        stderr: true,
      })
      worker.on('message', (message: RunMessage) => {
        if (typeof message === 'string') {
          watcher.add(message)
          for (const path of namesIn(message)) {
            if (basename(path) === 'package.json') code.addLoadersOf(dirname(path))
            if (contains(root, dirname(path)) && !installedPackageOf(path)) folders.add(dirname(path))
          }
          return
        }
        // It is unknown what such a loader looked at, and so what would mend it. These are near the cause.
        if (message.isLoadersFault) watcher.add(basisOfContents([...folders].flatMap(withEntries)), false)
        console.error(`loadline: ${message.outcome}. Waiting for changes`)
      })
      worker.on('error', (error) => console.error(printable(`loadline: failed: ${error}. Waiting for changes`)))
      changed = await watcher.changes()
      await worker.terminate()
      watcher.renew()
      service.invalidate(...changed)
      const names = changed.slice(0, namesShown).map((path) => printable(relative(root, path) || '.'))
      console.error(`loadline: ${names.join(', ')}${changed.length > namesShown ? ' and more' : ''} changed`)
    } while (!changed.some((path) => code.paths.has(path)))
    await service.close()
  }
}

/** Watches the loaders' own code, which a chain cannot take in while it runs. */
function watchLoaders(options: ServiceOptions, watcher: Watcher) {
  const context = contextOf(configure(options).settings)
  const paths = new Set<string>()
  const seen = new Set<string>()
  const isNew = (name: string): boolean => seen.size < seen.add(name).size

  function addLoadersOf(folder: string): void {
    if (!isNew(folder)) return
    // What is wrong with a declaration or a loader is for the run to report.
    for (const { use, from, realm } of orNothing(() => describeChain(options, folder)) ?? []) {
      const referrer = typeof from === 'string' ? pathToFileURL(from).href : null
      if (isShipped(use) || realm?.kind === 'remote' || !isNew(`${use} ${referrer}`)) continue
      const basis = basisOfLoader(use, referrer, context)
      watcher.add(basis)
      for (const path of namesIn(basis)) paths.add(path)
    }
  }

  return { paths, addLoadersOf }
}

function basisOfLoader(use: string, referrer: string | null, context: LoaderContext): Basis {
  try {
    const [files, way] = context.disk.track(() =>
      loaderFiles(referrer ? nodeResolver(context)(use, referrer).key : locateLoader(use, context), context),
    )
    return way + context.disk.basisOf(files)
  } catch (error) {
    return basisOfError(error)
  }
}

const withEntries = (folder: string): string[] => [
  folder,
  ...(orNothing(() => readdirSync(folder)) ?? []).map((name) => join(folder, name)),
]

/** As they are now. Output that is redirected into the project would have each run start the next. */
function basisOfContents(paths: string[]): Basis {
  const outputs = [1, 2].map((descriptor) => fstatSync(descriptor))
  const isOutput = (path: string): boolean => {
    const file = orNothing(() => statSync(path))
    return outputs.some(({ dev, ino }) => dev === file?.dev && ino === file.ino)
  }
  return new Disk().basisNow(paths.filter((path) => !isOutput(path)))
}
