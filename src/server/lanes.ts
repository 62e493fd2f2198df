// The instances of a served chain. A server keeps no module map: it asks its threads as another thread would.
import { serialize } from 'node:v8'
import type { Call, Known } from '../protocol/call.ts'
import { refusal } from '../protocol/errors.ts'
import { Kind, type ResultFrame } from '../protocol/frames.ts'
import type { Configuration } from '../service/options.ts'
import { Pending, type Recipient, Requests } from '../service/requests.ts'
import { supervise } from '../service/supervisor.ts'
import { ownThreads } from '../service/threads.ts'
import { now, within } from '../system/clock.ts'
import { digest } from '../system/hash.ts'

type Reply = [frame: ResultFrame, body: Uint8Array | undefined]

/** What a request may leave behind in the loaders beside its text, roughly. */
const requestWeight = 512
/** Forgetting sets back every request in flight, so clients cannot have it done more often than this. */
const forgetMilliseconds = 50

const passingOn: Recipient<Reply> = {
  delivered: () => ({ generation: 0, forms: [], keys: [] }),
  takeConsumed: () => 0,
  take: (frame, body) => [frame as ResultFrame, body],
  invalidate: () => [Kind.Invalidate, 1, null, 0],
}

/** A chain whose bodies some requests share. Its threads see to it that no file has changed under them. */
export class Lane {
  /** Requests in flight. */
  users = 0
  /** Names the `data` of the requests that it is for. */
  owner = ''
  /** Bytes that it may have come to hold. */
  weight = 0
  readonly #requests: Requests<Reply>
  readonly #timeout: number
  /** The keys whose bodies count in its weight. */
  readonly #weighed = new Set<string>()
  /** All that it knows is from this time or later. */
  #since = now()
  #forgetting: Promise<void> | undefined
  #serial = 0

  constructor(configuration: Configuration) {
    this.#requests = new Requests(configuration.host, passingOn, ownThreads(configuration), supervise)
    this.#requests.liveThreads()
    this.#timeout = configuration.settings.timeout
  }

  /** Nothing that was made before `notBefore` will do. */
  async ask(call: Call, flags: number, notBefore: number, known?: Known): Promise<Reply> {
    this.weight += requestWeight + 2 * (call.scope.length + call.specifier.length + (call.referrer?.length ?? 0))
    if (this.#since < notBefore) await this.#forgetSoon()
    this.#requests.pump()
    const pending = this.#requests.submit(new Pending(call, flags, this.#timeout, known))
    const [frame, body] = (await this.#requests.await(pending, undefined, String(this.#serial++))) as Reply
    if (body && !this.#weighed.has(frame[3])) {
      this.#weighed.add(frame[3])
      this.weight += body.length
    }
    return [frame, body]
  }

  /** Drops every body, and all that the loaders know of the disk. */
  forget(): void {
    this.#since = now()
    this.#requests.invalidate(new Set(), true)
    this.#weighed.clear()
  }

  close(): Promise<void> {
    return this.#requests.close()
  }

  #forgetSoon(): Promise<void> {
    const pause = Math.max(this.#since + forgetMilliseconds - now(), 1)
    this.#forgetting ??= new Promise((resolve) => setTimeout(resolve, pause)).then(() => {
      this.#forgetting = undefined
      this.forget()
    })
    return this.#forgetting
  }
}

/** Values of `data` that are served at the same time. */
const privateLanes = 4

/**
 * The instances of one chain. A chain keeps bodies by key, and a loader may have made one from a request's `data`, so
 * requests share a lane only if their `data` is the same. A lane that may have grown past its budget is replaced.
 */
export function lanesOf(configuration: Configuration, budget: number) {
  const current = new Set<Lane>()
  const retiring = new Set<Lane>()
  const waiting = new Set<() => void>()
  let isClosed = false

  async function use<T>(call: Call, work: (lane: Lane) => Promise<T>): Promise<T> {
    const data = call.data && serialize(call.data)
    const owner = data ? digest(data) : ''
    const deadline = now() + configuration.settings.timeout
    let lane = find(owner)
    for (; !lane; lane = find(owner)) {
      if (now() >= deadline || isClosed) throw refusal(call, 'ERR_LOADER_TIMEOUT', 'the server is too busy')
      await within(deadline - now(), new Promise<void>((resolve) => waiting.add(resolve)))
    }
    lane.users++
    lane.weight += data?.length ?? 0
    try {
      return await work(lane)
    } finally {
      release(lane)
    }
  }

  async function close(): Promise<void> {
    isClosed = true
    await Promise.all([...current, ...retiring].map((lane) => lane.close()))
  }

  function find(owner: string): Lane | undefined {
    if (isClosed) return undefined
    const lanes = [...current]
    const own = lanes.find((lane) => lane.owner === owner)
    if (own) return own
    const others = owner ? lanes.filter((lane) => lane.owner) : []
    let lane = others.find(({ users }) => users === 0)
    if (lane) lane.forget()
    else if (others.length < privateLanes) lane = new Lane(configuration)
    else return undefined
    lane.owner = owner
    current.add(lane)
    return lane
  }

  function release(lane: Lane): void {
    if (lane.weight > budget && current.delete(lane)) retiring.add(lane)
    if (--lane.users > 0) return
    // A loader's failure to close is no fault of any client's.
    if (retiring.delete(lane)) lane.close().catch((error: Error) => process.emitWarning(error))
    for (const wake of waiting) wake()
    waiting.clear()
  }

  /** Starts the lane for requests without `data`. */
  const warm = (): void => void find('')

  return { use, warm, close }
}

export type Lanes = ReturnType<typeof lanesOf>
