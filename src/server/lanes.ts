import { createHash } from 'node:crypto'
import { serialize } from 'node:v8'
import type { Call } from '../protocol/call.ts'
import { refusal } from '../service/supervision/faults.ts'
import type { ServiceOptions } from '../service/types.ts'
import { now, within } from '../system/clock.ts'
import { Lane } from './lane.ts'

/** Values of `data` that are served at the same time. */
const privateLanes = 4

/**
 * The instances of one chain. A chain keeps bodies by key, and a loader may have made one from a request's `data`, so
 * requests share a lane only if their `data` is the same. A lane that may have grown past its budget is replaced.
 */
export class Lanes {
  readonly #options: ServiceOptions & { timeout: number }
  readonly #budget: number
  readonly #current = new Set<Lane>()
  readonly #retiring = new Set<Lane>()
  readonly #waiting = new Set<() => void>()
  #isClosed = false

  constructor(options: ServiceOptions & { timeout: number }, budget: number) {
    this.#options = options
    this.#budget = budget
  }

  /** Starts the lane for requests without `data`. */
  warm(): void {
    this.#find('')
  }

  async use<T>(call: Call, work: (lane: Lane) => Promise<T>): Promise<T> {
    const data = call.data && serialize(call.data)
    const owner = data ? createHash('sha256').update(data).digest('base64') : ''
    const deadline = now() + this.#options.timeout
    let lane = this.#find(owner)
    for (; !lane; lane = this.#find(owner)) {
      if (now() >= deadline || this.#isClosed) throw refusal(call, 'ERR_LOADER_TIMEOUT', 'the server is too busy')
      await within(deadline - now(), new Promise<void>((resolve) => this.#waiting.add(resolve)))
    }
    lane.users++
    lane.weight += data?.length ?? 0
    try {
      return await work(lane)
    } finally {
      this.#release(lane)
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true
    await Promise.all([...this.#current, ...this.#retiring].map((lane) => lane.close()))
  }

  #find(owner: string): Lane | undefined {
    if (this.#isClosed) return undefined
    const lanes = [...this.#current]
    const own = lanes.find((lane) => lane.owner === owner)
    if (own) return own
    const others = owner ? lanes.filter((lane) => lane.owner) : []
    let lane = others.find(({ users }) => users === 0)
    if (lane) lane.forget()
    else if (others.length < privateLanes) lane = new Lane(this.#options)
    else return undefined
    lane.owner = owner
    this.#current.add(lane)
    return lane
  }

  #release(lane: Lane): void {
    if (lane.weight > this.#budget && this.#current.delete(lane)) this.#retiring.add(lane)
    if (--lane.users > 0) return
    // A loader's failure to close is no fault of any client's.
    if (this.#retiring.delete(lane)) lane.close().catch((error: Error) => process.emitWarning(error))
    for (const wake of this.#waiting) wake()
    this.#waiting.clear()
  }
}
