// Defines the globals of `run`. Every guest parses this file before its first line runs, so nearly all are lazy.
import type { Callback, Core, Parts } from './parts.ts'
import { hideCallers, mapStacks } from './stacks.ts'

export function create({ ask, use }: Core): object {
  const { defineProperty } = Reflect

  function define(name: string, value: unknown): void {
    defineProperty(globalThis, name, { value, writable: true, configurable: true })
  }

  function defineLazily(part: keyof Parts, names: string): void {
    for (const name of names.split(' ')) {
      defineProperty(globalThis, name, {
        configurable: true,
        get: () => (use(part) as Record<string, unknown>)[name],
        set: (value: unknown) => define(name, value),
      })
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
  defineLazily('process', 'process performance queueMicrotask')
  defineLazily('timers', 'setTimeout setInterval setImmediate clearTimeout clearInterval clearImmediate')
  defineLazily('url', 'URL URLSearchParams')
  defineLazily('encoding', 'TextEncoder TextDecoder atob btoa')
  defineLazily('events', 'AbortController AbortSignal CustomEvent Event EventTarget')
  if (ask('applicationRoot')) {
    define('window', globalThis)
    define('self', globalThis)
    defineLazily('fetch', 'fetch Headers Request Response')
    defineLazily('page', 'document location MessageChannel addEventListener removeEventListener dispatchEvent')
  }
  return {}
}
