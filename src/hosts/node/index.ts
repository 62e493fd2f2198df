import { existsSync } from 'node:fs'
import type { TraceEvent } from '../../protocol/events.ts'
import { types } from '../../protocol/messages.ts'
import {
  checkOption,
  checkOptions,
  functionRule,
  optional,
  serviceRule,
  stringRule,
  stringsRule,
} from '../../protocol/options.ts'
import { serviceRules } from '../../service/options.ts'
import type { LoaderService, ServiceOptions } from '../../service/types.ts'
import { toPortable } from '../../sharing/portable.ts'
import { importModule } from '../../system/import-module.ts'
import { Chain, isCompiled, requestFor } from './chain.ts'
import { filenameOf, urlOf } from './filenames.ts'
import { install } from './install.ts'
import { Module } from './internals.ts'

export { importFile } from './import-file.ts'

/**
 * Sends every later `import` and `require` of this thread, and of the workers that it starts, through `service`.
 * Returns a function that undoes it.
 */
export function register(service: LoaderService): () => void {
  checkOption('service', service, serviceRule)
  return install(new Chain(service.options, service), toPortable(service.options))
}

/**
 * Makes this process the program's, as if Node had been started on `key`. Throws if there is no such module.
 * With the `trace` option, `atExit` gets the events of the whole run.
 */
export function runMain(
  key: string,
  args: readonly string[],
  options: ServiceOptions,
  atExit?: (events: TraceEvent[]) => void,
): void {
  checkOption('key', key, stringRule)
  checkOption('args', args, stringsRule)
  // The service would check these too, but many programs never start it.
  checkOptions(options, serviceRules)
  checkOption('atExit', atExit, optional(functionRule))
  const chain = new Chain(options)
  if (atExit) process.once('exit', () => atExit(chain.takeEvents()))
  const filename = filenameOf(key)
  const isFile = existsSync(filename)
  const isPlain = isFile && !chain.isCustomRequest(null, key) && !isCompiled(key)
  const found = isPlain ? undefined : chain.find(requestFor(key))
  install(chain, toPortable(options))
  process.argv.splice(1, process.argv.length, filename, ...args)
  process.mainModule = undefined
  const needsImport = found && found.type !== types.commonjs && !(isFile && found.type === types.javascript)
  // Outside the caller's stack, so that the program's errors are uncaught ones.
  process.nextTick(() => (needsImport ? importMain(urlOf(key)) : Module.runMain(filename)))
}

/** As in Node, the status is 13 if the event loop runs dry while the module still awaits. */
async function importMain(url: string): Promise<void> {
  const fail = (): void => {
    process.exitCode ??= 13
  }
  const failOnExit = (): void => void process.once('exit', fail)
  process.once('beforeExit', failOnExit)
  try {
    await importModule(url)
  } finally {
    process.off('beforeExit', failOnExit).off('exit', fail)
  }
}
