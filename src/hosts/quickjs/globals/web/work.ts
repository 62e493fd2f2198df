// Work for a guest that ends in a later turn.
import type { Budget } from '../../budget.ts'
import type { HostCalls } from '../../host-calls.ts'

export interface Guest {
  readonly budget: Budget
  readonly calls: HostCalls
}

/** Runs only so many jobs at once, in the order in which they came. */
export class Lanes {
  #free: number
  readonly #waiting = new Set<() => void>()

  constructor(count: number) {
    this.#free = count
  }

  /** A job whose signal aborts before its turn leaves the queue, and never starts. */
  async run<T>(signal: AbortSignal, job: () => Promise<T>): Promise<T> {
    signal.throwIfAborted()
    if (this.#free > 0) this.#free--
    else {
      await new Promise<void>((resolve, reject) => {
        this.#waiting.add(resolve)
        signal.addEventListener('abort', () => this.#waiting.delete(resolve) && reject(signal.reason))
      })
    }
    try {
      signal.throwIfAborted()
      return await job()
    } finally {
      const [next] = this.#waiting
      if (next && this.#waiting.delete(next)) next()
      else this.#free++
    }
  }
}

/** A value with ArrayBuffers in it, as one run of bytes: the length of its JSON, that JSON in Latin-1, and each buffer. */
export function toParcel(value: object): Uint8Array {
  const buffers: Uint8Array[] = []
  let end = 0
  const json = JSON.stringify(value, (_, part) => {
    if (!(part instanceof ArrayBuffer)) return part
    buffers.push(new Uint8Array(part))
    end += part.byteLength
    return { $bytes: [end - part.byteLength, end] }
  }).replace(/[\u0100-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
  const length = Buffer.alloc(4)
  length.writeUint32BE(json.length)
  return Buffer.concat([length, Buffer.from(json, 'latin1'), ...buffers])
}
