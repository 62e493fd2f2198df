// Makes a thread or child process fit to run loaders: its output is never late, and its death never silent.
import { isMainThread } from 'node:worker_threads'
import { errorToText } from '../protocol/data.ts'
import { type DiedFrame, Kind } from '../protocol/frames.ts'
import { writeFully } from '../system/output.ts'
import type { Activity } from './activity.ts'

/**
 * Tells the host why this thread or process dies, in a frame, because no event reaches a host that is blocked.
 * Returns a function that ends the thread with a reason.
 */
export function reportDeath(
  activity: Activity,
  send: (lastWords: DiedFrame) => void,
): (how: string, cause: unknown) => never {
  // Kept from before any loader can replace it.
  const exit = process.exit.bind(process)
  let reason: { how: string; cause: unknown } | undefined

  const die = (how: string, cause: unknown): never => {
    reason ??= { how, cause }
    return exit(1)
  }
  process.on('uncaughtException', (cause, origin) => {
    // A loader with a handler of its own has chosen to live.
    if (process.listenerCount('uncaughtException') > 1) return
    die(origin === 'unhandledRejection' ? 'left a rejection unhandled' : 'threw outside a request', cause)
  })
  process.on('exit', (code) => {
    const how = reason?.how ?? `called process.exit(${code})`
    const cause = reason ? errorToText(reason.cause) : null
    send([Kind.Died, activity.loader, how, cause, JSON.stringify(activity.suspects(reason !== undefined) ?? null)])
  })
  return die
}

/** A worker's own streams go through the host's event loop, so they are late while it blocks and lost at exit. */
export function writeOutputDirectly(): void {
  for (const [name, fd] of [
    ['stdout', 1],
    ['stderr', 2],
  ] as const) {
    const own = isMainThread ? undefined : Object.getOwnPropertyDescriptor(process, name)?.get
    let stream: NodeJS.WritableStream | undefined
    const get = (): NodeJS.WritableStream => {
      stream ??= Object.assign(directStream(fd), own && receiptsOf(own.call(process)))
      return stream
    }
    Object.defineProperty(process, name, { get, configurable: true, enumerable: true })
    // Node may have printed a warning while it set the thread up, and the console keeps the stream that it first used.
    Reflect.set(console, `_${name}`, undefined)
  }
}

/** The methods by which Node tells whatever `process` then has that the host took what a worker's stream wrote. */
function receiptsOf(stream: Record<symbol, () => void>): object {
  const names = Object.getOwnPropertySymbols(Object.getPrototypeOf(stream))
  return Object.fromEntries(names.map((name) => [name, () => stream[name]?.()]))
}

function directStream(fd: number): NodeJS.WritableStream {
  const { Writable } = require('node:stream') as typeof import('node:stream')
  const write = (chunk: Uint8Array, _encoding: string, done: () => void): void => {
    writeFully(fd, chunk)
    done()
  }
  return Object.assign(new Writable({ write }), { fd })
}
