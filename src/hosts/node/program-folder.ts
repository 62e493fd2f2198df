import { realpathSync } from 'node:fs'
import { dirname, isAbsolute, sep } from 'node:path'
import { Owners } from '../../config/owners.ts'
import { Module } from './internals.ts'

const hasNoEntryFile = /^(?:-e|-p|-pe|--eval|--print)(?:=|$)/

/** A folder of the package that this program belongs to. An installed tool, such as a test runner, works for another. */
export function programFolder(): string {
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
