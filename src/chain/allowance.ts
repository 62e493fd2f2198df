// What the chain does for a scope that has a memory limit, before the host can charge the scope for it.
import { statOf } from '../files/disk.ts'
import { pathOfKey } from '../files/paths.ts'
import type { Call } from '../protocol/call.ts'
import { overMemoryLimit } from '../protocol/errors.ts'
import type { Answer } from './body.ts'
import type { Loaded } from './link.ts'

/** Thrown by a prefetch that there is no room for. If the host asks for its edge, that is answered afresh. */
export const declined = Symbol('declined')

/** Ordinary code compiles several times as fast as this. */
const compileMillisecondsPerByte = 1 / 2000
const mostSlowMilliseconds = 1000

export class Allowance {
  readonly #limit: number
  /** Bytes that prefetch may still bring. A program that fits its limit never uses them up. */
  #room: number
  /** Settles when the last read of unknown size has ended, or waits for something. */
  #turn: Promise<unknown> = Promise.resolve()
  #slowMilliseconds = 0

  constructor(limit: number) {
    this.#limit = this.#room = limit
  }

  /** Whether prefetch may go on. After one refusal it never may. */
  spend(bytes: number): boolean {
    this.#room -= bytes
    return this.#room >= 0
  }

  /** Reads a body that the host has asked for, unless it could never pay for it. */
  async read(call: Call, answer: Answer, read: () => Loaded | Promise<Loaded>): Promise<Loaded> {
    const isFileAsItIs = answer.loader === 'loadline:default' && !answer.body?.maker.isDerived
    const loaded = isFileAsItIs && Number(sizeOfFile(answer)) > this.#limit ? undefined : await read()
    if (loaded && (loaded.content?.length ?? 0) <= this.#limit) return loaded
    ;(loaded?.answer ?? answer).body?.forget(call.origin)
    throw overMemoryLimit(call, this.#limit)
  }

  /** Many prefetches are under way together, so each is counted before the next is read. */
  prefetch(call: Call, answer: Answer, read: () => Loaded | Promise<Loaded>): Promise<Loaded> {
    const readIfRoom = async (expected: number): Promise<Loaded> => {
      const loaded = this.spend(expected) ? await read() : undefined
      if (loaded && this.spend(Math.max(0, (loaded.content?.length ?? 0) - expected))) return loaded
      ;(loaded?.answer ?? answer).body?.forget(call.origin)
      throw declined
    }
    const size = answer.body?.content?.length ?? sizeOfFile(answer)
    if (size !== undefined) return readIfRoom(size)
    const previous = this.#turn
    const reading = previous.then(() => readIfRoom(0))
    // A tick comes once every microtask has run.
    this.#turn = previous.then(
      () =>
        new Promise((next) => {
          reading.then(next, next)
          process.nextTick(next)
        }),
    )
    return reading
  }

  /** Text can be written to compile very slowly, and no other guest is answered meanwhile. Its engine then does that. */
  compile<T>(bytes: number, compile: () => T): T | undefined {
    if (this.#slowMilliseconds > mostSlowMilliseconds) return undefined
    const start = performance.now()
    const compiled = compile()
    this.#slowMilliseconds = Math.max(
      0,
      this.#slowMilliseconds + performance.now() - start - 1 - bytes * compileMillisecondsPerByte,
    )
    return compiled
  }
}

const sizeOfFile = ({ key }: Answer): number | undefined => statOf(pathOfKey(key))?.size
