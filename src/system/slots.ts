/** Lets so many tasks run at once. The others wait their turn. */
export class Slots {
  readonly #waiting = new Set<() => boolean>()
  #free: number

  constructor(count: number) {
    this.#free = count
  }

  get hasRoom(): boolean {
    return this.#free > 0
  }

  get waiting(): number {
    return this.#waiting.size
  }

  /** A task whose signal aborts before its turn leaves the line, and never starts. */
  async use<T>(task: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted()
    if (this.#free > 0) this.#free--
    else await this.#wait(signal)
    try {
      signal?.throwIfAborted()
      return await task()
    } finally {
      this.#passOn()
    }
  }

  #passOn(): void {
    // One whose signal is being given leaves, and takes no slot.
    for (const leave of this.#waiting) if (leave()) return
    this.#free++
  }

  #wait(signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      const leave = (): boolean => {
        this.#waiting.delete(leave)
        signal?.removeEventListener('abort', leave)
        if (signal?.aborted) reject(signal.reason)
        else resolve()
        return !signal?.aborted
      }
      this.#waiting.add(leave)
      signal?.addEventListener('abort', leave)
    })
  }
}
