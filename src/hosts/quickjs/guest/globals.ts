// Defines the globals of `run`. Every guest parses this file before its first line runs, so nearly all are lazy.
import { type Callback, type Core, type Parts, streamNames } from './parts.ts'
import { hideCallers, mapStacks } from './stacks.ts'

export function create({ ask, use }: Core): object {
  const { defineProperty } = Reflect

  function define(name: string, value: unknown, owner: object = globalThis): void {
    defineProperty(owner, name, { value, writable: true, configurable: true })
  }

  function defineLazily(part: keyof Parts, names: string): void {
    for (const name of names.split(' ')) {
      // One function both gets and sets, since making each takes time.
      function access(this: object, ...given: unknown[]): unknown {
        return given.length > 0 ? define(name, given[0], this) : use(part)[name as never]
      }
      defineProperty(globalThis, name, { configurable: true, get: access, set: access })
    }
  }

  /** The engine's own methods ignore locales and options. */
  function localize({ name: owner, prototype }: { name: string; prototype: object }, names: string): void {
    for (const name of names.split(' ')) {
      const key = `${owner}.${name}`
      const { [name]: value } = {
        [name](...args: unknown[]): unknown {
          return use('intl').localeMethods[key]?.(this, ...args)
        },
      }
      defineProperty(prototype, name, { value, writable: true, configurable: true })
    }
  }

  const isPlain = (value: unknown) => typeof value === 'string' || (Number.isFinite(value) && value !== 0)
  const console: Record<string, Callback> = {}
  const methods =
    'log info debug warn error dir dirxml table trace assert count countReset group groupCollapsed groupEnd time timeLog timeEnd clear'
  let full: Parts['console'] | undefined
  for (const method of methods.split(' ')) {
    console[method] = (...values) => {
      if (method === 'log' && !full && values.every(isPlain)) return void ask('print', 'stdout', '', { values })
      full ??= use('console')
      full.methods[method]?.(...values)
    }
  }

  // Compiled `using` looks for these, which not every QuickJS has.
  for (const name of ['dispose', 'asyncDispose']) {
    if (!(name in Symbol)) defineProperty(Symbol, name, { value: Symbol.for(`Symbol.${name}`) })
  }

  // A good seed takes milliseconds to get, so it waits for the first draw.
  const { random: draw } = Math
  let isSeeded = false
  Math.random = function random(): number {
    if (!isSeeded) ask('seedRandom')
    isSeeded = true
    if (Math.random === random) Reflect.set(Math, 'random', draw)
    return draw()
  }

  hideCallers()
  mapStacks(ask)
  define('console', console)
  define('global', globalThis)
  define('self', globalThis)
  defineLazily('process', 'process queueMicrotask')
  defineLazily('timers', 'setTimeout setInterval setImmediate clearTimeout clearInterval clearImmediate')
  defineLazily('node:internal/buffer-global', 'Buffer')
  defineLazily('url', 'URL URLSearchParams')
  defineLazily('encoding', 'TextEncoder TextDecoder atob btoa')
  defineLazily('events', 'AbortController AbortSignal Event EventTarget reportError')
  defineLazily('events', 'CustomEvent ErrorEvent MessageEvent PromiseRejectionEvent')
  defineLazily('messages', 'MessageChannel MessagePort')
  defineLazily('exception', 'DOMException')
  defineLazily('clone', 'structuredClone')
  defineLazily('crypto', 'crypto Crypto CryptoKey SubtleCrypto')
  defineLazily('intl', 'Intl')
  defineLazily('performance', 'performance Performance navigator Navigator')
  defineLazily('blobs', 'Blob File FormData')
  defineLazily('http', 'Headers Request Response')
  defineLazily('fetch', 'fetch')
  defineLazily('urlPattern', 'URLPattern')
  defineLazily('compression', 'CompressionStream DecompressionStream')
  defineLazily('streams', streamNames)
  for (const owner of [Array, Object.getPrototypeOf(Int8Array), BigInt, Number]) localize(owner, 'toLocaleString')
  localize(Date, 'toLocaleString toLocaleDateString toLocaleTimeString')
  localize(String, 'localeCompare toLocaleLowerCase toLocaleUpperCase')
  if (ask('applicationRoot')) {
    define('window', globalThis)
    defineLazily('page', 'document location addEventListener removeEventListener dispatchEvent')
  }
  return {}
}
