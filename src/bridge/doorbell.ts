// One word for each thread. Its owner sleeps on it, and any thread that has written to the owner rings it.
// Only a ringer sets it to `awake`, so a blocking wait cannot disarm an asynchronous wait on the same thread.
import { now } from '../system/clock.ts'

const awake = 0
const asleep = 1

/** Longer than it takes to wake a thread, or two threads that sleep could never both get back to spinning. */
const spinMilliseconds = 0.1
const checksPerClockRead = 32
/**
 * At worst one wait in 2^5 spins in vain. Rarer would not do: two threads that take turns stay on one core, and the
 * scheduler parts them only if it sees both wanting to run.
 */
const maxMisses = 5

let hasOneCore: boolean | undefined

export const newBellMemory = (): SharedArrayBuffer => new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT)

export class Doorbell {
  readonly #word: Int32Array
  #misses = 0
  #waitsWithoutSpin = 0

  constructor(memory: SharedArrayBuffer) {
    this.#word = new Int32Array(memory)
  }

  /** Call it after publishing. It costs one load unless the owner sleeps. */
  ring(): void {
    if (Atomics.load(this.#word, 0) === awake) return
    Atomics.store(this.#word, 0, awake)
    Atomics.notify(this.#word, 0)
  }

  /** Blocks until `isReady` may have changed, for `timeout` ms at most. */
  wait(isReady: () => boolean, timeout: number): void {
    if (isReady() || this.#spin(isReady)) return
    if (this.#arm(isReady)) Atomics.wait(this.#word, 0, asleep, timeout)
  }

  /** Calls `wake`, later, once `isReady` may have changed. It does not keep the thread alive. */
  listen(isReady: () => boolean, wake: () => void): void {
    const wait = this.#arm(isReady) ? Atomics.waitAsync(this.#word, 0, asleep) : undefined
    if (wait?.async) void wait.value.then(wake)
    else setImmediate(wake)
  }

  /** The check comes after the store, or a message published between the two would ring no bell. */
  #arm(isReady: () => boolean): boolean {
    Atomics.store(this.#word, 0, asleep)
    return !isReady()
  }

  /** Spinning on a core that the peer needs only delays the peer, so each miss doubles the pause before the next. */
  #spin(isReady: () => boolean): boolean {
    if (this.#waitsWithoutSpin > 0) {
      this.#waitsWithoutSpin--
      return false
    }
    const end = now() + spinMilliseconds
    do {
      for (let check = 0; check < checksPerClockRead; check++) {
        if (!isReady()) continue
        this.#misses >>= 1
        return true
      }
    } while (now() < end)
    hasOneCore ??= (require('node:os') as typeof import('node:os')).availableParallelism() === 1
    this.#waitsWithoutSpin = hasOneCore ? Number.POSITIVE_INFINITY : (1 << this.#misses) - 1
    if (this.#misses < maxMisses) this.#misses++
    return false
  }
}
