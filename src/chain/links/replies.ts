import { decodeData, type EncodedData } from '../../protocol/data.ts'

export interface CallCounter {
  awaitedCalls: number
}

interface Waiter<T> {
  resolve(value: T): void
  reject(error: unknown): void
}

/** Calls to another thread that wait for their replies. They need no deadline: the host has one for the request. */
export class Replies<T> {
  readonly #waiters = new Map<number, Waiter<T>>()
  readonly #activity: CallCounter
  #lastId = 0

  constructor(activity: CallCounter) {
    this.#activity = activity
  }

  /** Calls `send` with a new id, and settles when the reply with that id comes. */
  expect(send: (id: number) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      const id = (this.#lastId + 1) | 0
      this.#lastId = id
      send(id)
      this.#waiters.set(id, { resolve, reject })
      this.#activity.awaitedCalls++
    })
  }

  resolve(id: number, value: T): void {
    this.#take(id).resolve(value)
  }

  reject(id: number, error: EncodedData): void {
    this.#take(id).reject(decodeData(error))
  }

  #take(id: number): Waiter<T> {
    const waiter = this.#waiters.get(id) as Waiter<T>
    this.#waiters.delete(id)
    this.#activity.awaitedCalls--
    return waiter
  }
}
