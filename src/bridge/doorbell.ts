// One word for each thread. Its owner sleeps on it, and any thread that has written to the owner rings it.
// Only a ringer sets it to `awake`, so a blocking wait cannot disarm an asynchronous wait on the same thread.
import { now } from '../system/clock.ts'

const awake = 0
const asleep = 1

// All in milliseconds.
/** Longer than it takes to wake a thread, or two threads that sleep could never both get back to spinning. */
const shortSpin = 0.1
/** Longer than a scheduler's tick, or a garbage collection. */
const longSpin = 5
/** What an answer that is caught at a glance saves, beside one that has to wake its thread. */
const savedByGlance = 0.02
/** Waits that come this close together are those of two threads that take turns. */
const denseGap = 0.15
/** After a long spin that was not earned, the next has to wait this many times as long. */
const partingPause = 10

const checksPerGlance = 256
/** At worst one wait in 2^5 spins in vain. */
const maxMisses = 5

let hasOneCore: boolean | undefined

export const newBellMemory = (): SharedArrayBuffer => new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT)

/** Waking a thread costs ten times the rest of a round trip, so a waiter spins first, for as long as that pays. */
export class Doorbell {
  readonly #word: Int32Array
  #misses = 0
  #waitsWithoutSpin = 0
  /** The time that spinning has saved lately, and that it may therefore lose. */
  #saved = 0
  #missedAt = 0
  #mayPartAt = 0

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
    if (isReady() || this.glance(isReady) || this.#spin(isReady)) return
    if (this.#arm(isReady)) Atomics.wait(this.#word, 0, asleep, timeout)
  }

  /** Spins for a moment, without a look at the clock, unless spinning has been in vain lately. */
  glance(isReady: () => boolean): boolean {
    if (this.#waitsWithoutSpin > 0) return false
    for (let check = 0; check < checksPerGlance; check++) {
      if (!isReady()) continue
      this.#misses >>= 1
      this.#saved = Math.min(this.#saved + savedByGlance, longSpin)
      return true
    }
    return false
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
    const start = now()
    // Two threads that take turns stay on one core. The scheduler parts them only if a tick finds both wanting to run.
    const isDense = this.#misses > 2 && start - this.#missedAt < denseGap * 2 ** (this.#misses - 1)
    const isParting = isDense && start > this.#mayPartAt
    const end = start + (isParting ? longSpin : shortSpin + this.#saved)
    let isCaught = false
    let time = start
    for (; !isCaught && time < end; time = now()) isCaught = this.glance(isReady)
    this.#saved = Math.max(0, this.#saved - (time - start))
    if (isParting) this.#mayPartAt = time + partingPause * (time - start)
    if (isCaught) return true
    hasOneCore ??= (require('node:os') as typeof import('node:os')).availableParallelism() === 1
    this.#waitsWithoutSpin = hasOneCore ? Number.POSITIVE_INFINITY : (1 << this.#misses) - 1
    this.#missedAt = time
    if (this.#misses < maxMisses) this.#misses++
    return false
  }
}
