// `node --import loadline/register`

import { realpathSync } from 'node:fs'
import { dirname, isAbsolute, sep } from 'node:path'
import { isMainThread, parentPort } from 'node:worker_threads'
import { environmentLoaders } from '../../config/entries.ts'
import { Owners } from '../../config/owners.ts'
import { fromPortable, toPortable } from '../../sharing/portable.ts'
import { Chain } from './chain.ts'
import { install } from './install.ts'
import { Module } from './internals.ts'
import { inheritedOptions } from './workers.ts'

const hasNoEntryFile = /^(?:-e|-p|-pe|--eval|--print)(?:=|$)/

/** A folder of the package that this program belongs to. An installed tool, such as a test runner, works for another. */
function programFolder(): string {
  const entry = process.argv[1]
  if (!entry || !isAbsolute(entry) || process.execArgv.some((flag) => hasNoEntryFile.test(flag))) return process.cwd()
  try {
    // Node allows a folder here, or a name without its extension.
    const folder = dirname(realpathSync.native(Module.createRequire(entry).resolve(entry)))
    const isInstalled = folder.includes(`${sep}node_modules${sep}`)
    return isInstalled && new Owners(folder).main?.declaration === undefined ? process.cwd() : folder
  } catch {
    // Either a loader supplies the entry, or Node says what is wrong with it.
    return process.cwd()
  }
}

// Node's own hooks thread runs --require too.
if (isMainThread || parentPort) {
  const portable =
    inheritedOptions() ??
    toPortable({
      loaders: environmentLoaders(),
      root: process.cwd(),
      rootPackage: programFolder(),
      packageLoaders: true,
    })
  install(new Chain(fromPortable(portable), undefined, portable.shared), portable, true)
}
