// `node --import loadline/register`
import { isMainThread, parentPort } from 'node:worker_threads'
import { environmentLoaders } from '../../config/entries.ts'
import { fromPortable, toPortable } from '../../sharing/portable.ts'
import { Chain } from './chain.ts'
import { install } from './install.ts'
import { programFolder } from './program-folder.ts'
import { inheritedOptions } from './workers.ts'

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
