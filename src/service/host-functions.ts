import { decodeData, encodeData, encodeThrown } from '../protocol/data.ts'
import { LoaderError } from '../protocol/errors.ts'
import { type Frame, type HostCallFrame, Kind } from '../protocol/frames.ts'
import type { Configuration } from './options.ts'

interface OpenCall {
  readonly name: string
  fail(error: unknown): void
}

/** Answers the loaders' calls to the host's functions. */
export class HostFunctions {
  readonly #functions: Configuration['host']
  /** Calls that returned a promise, which settles only when this thread's event loop turns. */
  readonly open = new Set<OpenCall>()
  #running = 0

  constructor(functions: Configuration['host']) {
    this.#functions = functions
  }

  /** The name of a function whose promise a loader is waiting for. */
  get awaited(): string | undefined {
    return this.open.values().next().value?.name
  }

  /** Whether a request made now may be one that a loader is waiting for. */
  get isBusy(): boolean {
    return this.#running > 0 || this.open.size > 0
  }

  call([, id, name, args]: HostCallFrame, reply: (frame: Frame) => void): void {
    const succeed = (value: unknown): void => reply([Kind.HostReturn, id, encodeData(value, `host.${name}()`)])
    const fail = (error: unknown): void => reply([Kind.Failure, id, encodeThrown(error), ''])
    this.#running++
    try {
      const value: unknown = this.#functions[name]?.(...(decodeData(args) as never[]))
      if (typeof (value as Promise<unknown> | undefined)?.then !== 'function') succeed(value)
      else void this.#await(value, { name, fail }, succeed)
    } catch (error) {
      fail(error)
    } finally {
      this.#running--
    }
  }

  /** This thread blocks until loaders answer, and they wait for promises that cannot settle until it stops. */
  breakDeadlock(): void {
    for (const call of this.open) {
      const advice = 'Make it synchronous, or ask with service.resolve()'
      const message = `host.${call.name}() returned a promise, which cannot settle while the host is blocked. ${advice}`
      call.fail(new LoaderError(message, { code: 'ERR_LOADER_DEADLOCK' }))
    }
    this.open.clear()
  }

  /** The loaders that were waiting are gone. */
  abandon(): void {
    this.open.clear()
  }

  async #await(promise: unknown, call: OpenCall, succeed: (value: unknown) => void): Promise<void> {
    this.open.add(call)
    try {
      const value = await promise
      if (this.open.has(call)) succeed(value)
    } catch (error) {
      if (this.open.has(call)) call.fail(error)
    }
    this.open.delete(call)
  }
}
