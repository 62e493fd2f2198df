// `node --import loadline/register`
import { isMainThread, parentPort } from 'node:worker_threads'
import { environmentLoaders } from '../../service/environment-loaders.ts'
import { Chain } from './chain.ts'
import { install } from './install.ts'
import { fromPortable, inheritedOptions, toPortable } from './workers.ts'

const installed = Symbol.for('loadline.preloaded')
// Node's own hooks thread runs --require too, and a worker may be given the preload in both of its formats.
if ((isMainThread || parentPort) && !(installed in process)) {
  Object.defineProperty(process, installed, { value: true })
  const portable = inheritedOptions() ?? toPortable({ loaders: environmentLoaders(), root: process.cwd() })
  install(new Chain(fromPortable(portable)), portable, true)
}
