// `node --import loadline/register`

import { realpathSync } from 'node:fs'
import { dirname, isAbsolute, sep } from 'node:path'
import { isMainThread, parentPort } from 'node:worker_threads'
import { environmentLoaders } from '../../config/entries.ts'
import { environmentTsconfig } from '../../config/environment.ts'
import { Owners } from '../../config/owners.ts'
import type { ServiceOptions } from '../../service/types.ts'
import { fromPortable, toPortable } from '../../sharing/portable.ts'
import { orNothing } from '../../system/or-nothing.ts'
import { Chain } from './chain.ts'
import { parentOptions } from './children.ts'
import { hookRequire, install } from './install.ts'
import { Module } from './internals.ts'
import { inheritedChain } from './workers.ts'

const hasNoEntryFile = /^(?:-e|-p|-pe|--eval|--print)(?:=|$)/

/** A folder of the package that this program belongs to. An installed tool, such as a test runner, works for another. */
function programFolder(): string | undefined {
  const entry = process.argv[1]
  if (!entry || !isAbsolute(entry) || process.execArgv.some((flag) => hasNoEntryFile.test(flag))) return undefined
  // Node allows a folder here, or a name without its extension.
  const folder = dirname(realpathSync.native(Module.createRequire(entry).resolve(entry)))
  const isInstalled = folder.includes(`${sep}node_modules${sep}`)
  return isInstalled && new Owners(folder).main?.declaration === undefined ? undefined : folder
}

function ownOptions(): ServiceOptions {
  const { loaders = [], ...others } = parentOptions() ?? {}
  // If it cannot be found, either a loader supplies the entry, or Node says what is wrong with it.
  const rootPackage = orNothing(programFolder) ?? process.cwd()
  // The program may change its folder before the service starts.
  const places = { root: process.cwd(), rootPackage, tsconfig: environmentTsconfig() }
  return { ...places, packageLoaders: true, ...others, loaders: [...environmentLoaders(), ...loaders] }
}

const { portable, borrowed } = inheritedChain() ?? { portable: toPortable(ownOptions()) }
const chain = new Chain(fromPortable(portable), undefined, borrowed)
// Node's own hooks thread runs every --require too, and a later one may be TypeScript.
if (isMainThread || parentPort) install(chain, portable)
else hookRequire(chain)
