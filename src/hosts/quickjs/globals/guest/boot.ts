// Every guest parses this file before its first line runs, and parsing is slow: whatever can wait is a feature.
import type { Call, GuestControls, PeekPromise, Reply } from '../contract.ts'
import type { Feature, FeatureName, Runtime } from './runtime.ts'

type Wrapper = (module: { exports?: { create(runtime: Runtime): unknown } }) => void

export function install(call: Call, load: (source: string) => unknown, peekPromise?: PeekPromise): GuestControls {
  const { parse, stringify } = JSON
  const { defineProperty } = Reflect
  const loaded: { [Name in FeatureName]?: Feature<Name> } = Object.create(null)

  function host<Result>(name: string, ...args: unknown[]): Result {
    const { value, error }: Reply = parse(call(name, stringify(args)))
    if (!error) return value as Result
    const Type = error.name === 'TypeError' ? TypeError : error.name === 'RangeError' ? RangeError : Error
    const thrown = new Type(error.message)
    throw Object.assign(thrown, thrown.name !== error.name && { name: error.name }, error.code && { code: error.code })
  }

  function output(name: string, ...args: unknown[]): void {
    // A program can catch the error by which it exits.
    if (loaded.process?.hasExited() || !host(name, ...args)) use('process').process.exit()
  }

  function use<Name extends FeatureName>(name: Name): Feature<Name> {
    if (!loaded[name]) {
      const feature: Parameters<Wrapper>[0] = {}
      // A polyfill looks for the global that it is about to supply, and must find nothing.
      loaded[name] = {} as never
      try {
        ;(load(host('source', name)) as Wrapper)(feature)
      } finally {
        delete loaded[name]
      }
      loaded[name] = feature.exports?.create({ call, peekPromise, host, output, use }) as never
    }
    return loaded[name] as Feature<Name>
  }

  function define(name: string, value: unknown): void {
    defineProperty(globalThis, name, { value, writable: true, configurable: true })
  }

  function defineLazily(feature: FeatureName, names: string): void {
    for (const name of names.split(' ')) {
      defineProperty(globalThis, name, {
        configurable: true,
        get: () => (use(feature) as Record<string, unknown>)[name],
        set: (value: unknown) => define(name, value),
      })
    }
  }

  const isPlain = (value: unknown) => typeof value === 'string' || (Number.isFinite(value) && value !== 0)
  const console: Record<string, (...values: unknown[]) => void> = {}
  const methods =
    'log info debug warn error dir dirxml table trace assert count countReset group groupCollapsed groupEnd time timeLog timeEnd clear'
  for (const method of methods.split(' ')) {
    console[method] = (...values) => {
      if (method === 'log' && !loaded.console && values.every(isPlain)) output('print', 'stdout', '', { values })
      else use('console').methods[method]?.(...values)
    }
  }

  // Compiled `using` looks for these, which not every QuickJS has.
  for (const name of ['dispose', 'asyncDispose']) {
    if (!(name in Symbol)) defineProperty(Symbol, name, { value: Symbol.for(`Symbol.${name}`) })
  }

  define('console', console)
  define('global', globalThis)
  defineLazily('process', 'process performance queueMicrotask')
  defineLazily('timers', 'setTimeout setInterval setImmediate clearTimeout clearInterval clearImmediate')
  defineLazily('url', 'URL URLSearchParams')
  defineLazily('encoding', 'TextEncoder TextDecoder atob btoa')
  defineLazily('events', 'AbortController AbortSignal CustomEvent Event EventTarget')
  if (host('applicationRoot')) {
    define('window', globalThis)
    define('self', globalThis)
    defineLazily('fetch', 'fetch Headers Request Response')
    defineLazily('page', 'document location MessageChannel addEventListener removeEventListener dispatchEvent')
  }

  return {
    nextTimerDelay: () => loaded.timers?.nextDelay() ?? -1,
    hasTicks: () => loaded.timers?.hasTicks() ?? false,
    runNextTimer: () => loaded.timers?.runNext(),
    settleFetch: (id) => loaded.fetch?.settle(id),
    exitCode: () => Number(loaded.process?.process.exitCode ?? 0),
    inspect: (value) => use('console').inspect(value),
  }
}
