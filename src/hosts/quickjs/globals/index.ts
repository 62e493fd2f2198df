import bootSource from 'guest:./guest/boot.ts'
import consoleSource from 'guest:./guest/console.ts'
import encodingSource from 'guest:./guest/encoding.ts'
import eventsSource from 'guest:./guest/events.ts'
import fetchSource from 'guest:./guest/fetch.ts'
import pageSource from 'guest:./guest/page.ts'
import processSource from 'guest:./guest/process.ts'
import timersSource from 'guest:./guest/timers.ts'
import urlSource from 'guest:./guest/url.ts'
import { asList, type HostFunctions, oneOf } from './arguments.ts'
import { consoleFunctions, type OutputOptions } from './console.ts'
import type { Call, Reply } from './contract.ts'
import { encodingFunctions } from './encoding.ts'
import type { Files } from './fetch.ts'
import { urlFunctions } from './url.ts'

export interface GlobalsOptions extends OutputOptions {
  args: readonly string[]
  entry: string
  env?: Record<string, string>
  /** Only an application has them. */
  files?: Files
}

export interface Globals {
  /** `(function (module) { ... })`, which exports `install`: see guest/boot.ts. */
  source: string
  /** All that a guest can reach of the host. The caller answers `exit` and `uncaught` itself. */
  call: Call
}

const featureSources = {
  console: consoleSource,
  encoding: encodingSource,
  events: eventsSource,
  fetch: fetchSource,
  page: pageSource,
  process: processSource,
  timers: timersSource,
  url: urlSource,
}

const toPath = (entry: string): string =>
  entry.startsWith('file:') ? (require('node:url') as typeof import('node:url')).fileURLToPath(entry) : entry

/** The globals of one guest, for any engine that can evaluate a script and expose a function of strings. */
export function createGlobals(options: GlobalsOptions, fetchFunctions?: HostFunctions): Globals {
  const started = process.hrtime.bigint()
  const functions: HostFunctions = {
    ...consoleFunctions(options),
    ...encodingFunctions,
    ...urlFunctions,
    ...fetchFunctions,
    applicationRoot: () => options.files?.root,
    source: (feature) => oneOf(featureSources, feature),
    now: () => Number(process.hrtime.bigint() - started) / 1e6,
    process: () => ({
      argv: ['loadline', toPath(options.entry), ...options.args],
      env: { NODE_ENV: process.env.NODE_ENV ?? 'production', ...options.env },
    }),
  }

  function answer(name: string, json: string): Reply {
    try {
      return { value: oneOf(functions, name)(...asList(JSON.parse(json))) }
    } catch (thrown) {
      // The stack stays behind: it names the host's files.
      const error: NodeJS.ErrnoException = thrown instanceof Error ? thrown : new Error(String(thrown))
      return { error: { name: error.name, message: error.message, code: error.code } }
    }
  }

  return { source: bootSource, call: (name, json) => JSON.stringify(answer(name, json)) }
}
