import { readFrame, resolveFrame } from '../protocol/call.ts'
import { decodeData, encodeData } from '../protocol/data.ts'
import { LoaderError } from '../protocol/errors.ts'
import { Flag, type Frame, Kind } from '../protocol/frames.ts'
import { now } from '../system/clock.ts'
import type { Edge, ModuleMap } from './module-map.ts'
import type { Pending } from './pending.ts'

/** Turns requests into frames, and the replies into answers in the module map. */
export class Exchange {
  readonly #map: ModuleMap
  readonly #inFlight = new Map<number, Pending>()
  readonly #onReply: (pending: Pending) => void
  #lastId = 0
  /** Prefetched weight that has been asked for since the chain was last told. */
  #consumed = 0
  /** Prefetched weight that nobody has asked for. */
  #unconsumed = 0
  #bodiesReceived = 0
  /** Invalidations that the chain has yet to confirm. What it sends until then may be stale. */
  #unconfirmed = 0

  constructor(map: ModuleMap, onReply: (pending: Pending) => void) {
    this.#map = map
    this.#onReply = onReply
  }

  get size(): number {
    return this.#inFlight.size
  }

  inFlight(): Pending[] {
    return [...this.#inFlight.values()]
  }

  /** Makes a prefetched answer a real one, and gives its share of the prefetch budget back. */
  consume(edge: Edge): void {
    this.#consumed += edge.weight
    this.#unconsumed -= edge.weight
    edge.weight = 0
  }

  /** The frame that asks for a request. If its key is known already, only the body is asked for. */
  frameFor(pending: Pending, prefetch: boolean): Frame {
    const { call, known } = pending
    // A host that sends `data` will send it for the imports too, and prefetch cannot know what.
    const flags =
      pending.wants | (prefetch && call.data === null ? Flag.Prefetch : 0) | (pending.wantsBytecode ? Flag.Compile : 0)
    pending.id = this.#lastId = (this.#lastId + 1) | 0
    if (known) return readFrame(pending.id, call, flags, known.key, known.type)
    const consumed = this.#consumed
    this.#consumed = 0
    return resolveFrame(pending.id, call, flags, consumed)
  }

  /** Call it once the frame is on the bus: the chain works on it meanwhile. */
  markSent(pending: Pending): void {
    pending.attempts++
    pending.sentAt = now()
    pending.deadline = pending.sentAt + pending.timeout
    this.#inFlight.set(pending.id, pending)
  }

  get hasUnconsumed(): boolean {
    return this.#unconsumed > 0
  }

  /** Drops modules, and returns the frame that has the chain do the same. Requests in flight must be sent again. */
  invalidate(keys: ReadonlySet<string>, filesChanged: boolean): Frame {
    const frame: Frame = [Kind.Invalidate, filesChanged ? 1 : 0, encodeData(this.#map.drop(keys)), this.#bodiesReceived]
    this.#consumed = this.#unconsumed = this.#bodiesReceived = 0
    this.#unconfirmed++
    return frame
  }

  /** The next chain starts afresh. */
  forgetChain(): void {
    this.#map.expectCompiled('', undefined)
    this.#consumed = this.#bodiesReceived = this.#unconfirmed = 0
  }

  /** Takes back every request in flight, to be sent again. */
  recall(): Pending[] {
    const recalled = this.inFlight()
    this.#inFlight.clear()
    return recalled
  }

  receive(frame: Frame, body: Uint8Array | undefined): void {
    if (this.#unconfirmed > 0) {
      if (frame[0] === Kind.Invalidated) this.#unconfirmed--
      return
    }
    if (frame[0] === Kind.Compiled) {
      this.#map.expectCompiled(frame[1], body)
      return
    }
    if (body) this.#bodiesReceived++
    if (frame[0] === Kind.SideFiles) {
      this.#map.setSideFiles(frame[1], frame[2])
      return
    }
    if (frame[0] === Kind.Prefetched) {
      this.#unconsumed += frame[1]
      const edge = this.#map.accept(frame, body)
      edge.weight = frame[1]
      edge.referrer = frame[6]
      edge.name = frame[7]
      if (this.#map.edge(frame[6], frame[7])) this.consume(edge)
      else this.#map.remember(edge)
      return
    }
    const result = frame[0] === Kind.Result ? this.#map.accept(frame, body) : undefined
    const pending = this.#inFlight.get(frame[1] as number)
    if (!pending) return
    if (frame[0] === Kind.Failure) pending.error = toRequestError(decodeData(frame[2]), pending)
    else pending.edge = this.#standingAnswer(pending, result)
    this.#settle(pending)
    this.#onReply(pending)
  }

  fail(pending: Pending, error: LoaderError): void {
    pending.error = toRequestError(error, pending)
    this.#settle(pending)
  }

  /** The first answer stands, unless it was only prefetched. With no `result`, the prefetched one is the answer. */
  #standingAnswer({ call, name, wants }: Pending, result: Edge | undefined): Edge | undefined {
    if (wants & (Flag.Layers | Flag.Relayed)) return result
    if (result) {
      result.referrer = call.referrer
      result.name = name
    }
    const standing = this.#map.edge(call.referrer, name)
    if (!result || standing?.weight === 0) return standing
    if (standing) this.consume(standing)
    this.#map.remember(result)
    return result
  }

  #settle(pending: Pending): void {
    this.#inFlight.delete(pending.id)
    pending.onSettled?.()
  }
}

/** Names the request as the host made it, whatever loaders made of it on the way. */
function toRequestError(thrown: unknown, { call }: Pending): LoaderError {
  const error =
    thrown instanceof LoaderError
      ? thrown
      : new LoaderError(String(thrown), { code: 'ERR_LOADER_FAILED', cause: thrown })
  error.specifier = call.specifier
  error.referrer = call.referrer
  return error
}
