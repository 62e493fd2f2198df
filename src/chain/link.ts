// The rest of a chain, and the two ends that join it to a realm across a thread, a process or a network.
import { attachBasis, basisOfError } from '../files/basis.ts'
import type { Disk } from '../files/disk.ts'
import { staysPut } from '../files/paths.ts'
import { type Ask, askOf, type Call, frameOf, type Known } from '../protocol/call.ts'
import { decodeData, type EncodedData, encodeData, encodeThrown } from '../protocol/data.ts'
import { changedKeyError } from '../protocol/errors.ts'
import {
  type Content,
  type FailureFrame,
  Flag,
  type Frame,
  Kind,
  type ResultFrame,
  type Send,
} from '../protocol/frames.ts'
import type { MapLayer } from '../protocol/source-text.ts'
import { digest } from '../system/hash.ts'
import type { Answer, BodyTable, LazyBody, ScopedShelf } from './body.ts'

/** The rest of a chain, wherever it runs. It rejects with LoaderErrors only. */
export type Link = (call: Call) => Promise<Answer>

/** One entry of a chain, here or elsewhere. It is given its parent with each request, so that chains can share it. */
export type Hop = (call: Call, parent: Link) => Promise<Answer>

/** A chain that sees what its program has written. That program's dependencies are believed to stay as they are. */
export const lookingAfresh =
  (chain: Link, disk: Disk): Link =>
  (call) => {
    if (call.looksAfresh && !staysPut(call)) disk.doubt()
    return chain(call)
  }

/** Puts hops, in request order, before the rest of a chain. Only the default resolver has none, and it asks none. */
export const join = (hops: readonly Hop[], rest: Link | undefined): Link =>
  hops.reduceRight<Link>((parent, hop) => (call) => hop(call, parent), rest as Link)

export const asOne = (hops: readonly Hop[]): Hop =>
  hops.length === 1 ? (hops[0] as Hop) : (call, parent) => join(hops, parent)(call)

/** An answer, with its content if that is to be sent. */
export interface Loaded {
  readonly answer: Answer
  readonly content: Content | undefined
}

/** What stands between a chain and whoever asks it. */
export interface Server {
  /** All the work for one request, up to the sending. It is a field so that it can be wrapped. */
  load: (ask: Ask) => Promise<Loaded>
  receive(frame: Frame): void
}

/** Holds the frames for a server whose loaders have yet to start. */
export class Inbox {
  #server: Pick<Server, 'receive'> | undefined
  readonly #early: Frame[] = []

  readonly receive = (frame: Frame): void => {
    if (this.#server) this.#server.receive(frame)
    else this.#early.push(frame)
  }

  open(server: Pick<Server, 'receive'>): void {
    this.#server = server
    for (const frame of this.#early.splice(0)) server.receive(frame)
  }
}

/** The answer for a request. For a `Read` it is the kept one, unless that died with its thread or has been dropped. */
export function find({ call, known }: Ask, chain: Link, bodies: BodyTable, keeper: object): Promise<Answer> {
  if (!known) return chain(call)
  const { key, type } = known
  const body = bodies.get({ keeper, key, type, route: call.route })
  if (body) return Promise.resolve({ key, type, body, data: null, loader: '', basis: '' })
  return chain(call).then((answer) => {
    if (answer.key === key && answer.body) return answer
    throw changedKeyError(call, key)
  })
}

export function withContent(answer: Answer, { origin }: Call): Loaded | Promise<Loaded> {
  const content = answer.body?.read(origin)
  return content instanceof Promise ? content.then((made) => ({ answer, content: made })) : { answer, content }
}

/** Answers a `Read` of source maps. Those of a newer body would give wrong positions in the asker's. */
export async function layersFrame(
  { id, call, known }: Ask,
  { answer, content }: Loaded,
  generation = 0,
): Promise<Frame> {
  const fits = content !== undefined && digest(content) === known?.digest
  const layers = fits ? await answer.body?.layers(call.origin) : []
  return [Kind.Result, id, Flag.Layers, answer.key, answer.type, encodeData(layers), '', '', '', generation]
}

export const failureFrame = (id: number, error: unknown): FailureFrame => [
  Kind.Failure,
  id,
  encodeThrown(error),
  basisOfError(error),
]

/** In a satellite and its owner, links run both ways. Each knows the other, so a body never travels back. */
type Opposite = LinkClient | LinkServer

const smallBody = 16 * 1024

/** Serves a chain to the realm below. A result's body waits here until it is read. */
export class LinkServer implements Server {
  readonly #chain: Link
  readonly #bodies: BodyTable
  readonly #send: Send
  readonly #opposite: Opposite | undefined

  constructor(chain: Link, bodies: BodyTable, send: Send, opposite?: Opposite) {
    this.#chain = chain
    this.#bodies = bodies
    this.#send = send
    this.#opposite = opposite
  }

  load = async (ask: Ask): Promise<Loaded> => {
    const answer = await find(ask, this.#chain, this.#bodies, this)
    return ask.flags & (Flag.WithBody | Flag.Layers) ? withContent(answer, ask.call) : { answer, content: undefined }
  }

  receive(frame: Frame): void {
    if (frame[0] === Kind.Resolve || frame[0] === Kind.Read) void this.#answer(askOf(frame))
    else if (frame[0] === Kind.Forget) {
      this.#bodies.get({ keeper: this, key: frame[1], type: frame[2], route: frame[3] })?.forget(frame[4])
    }
  }

  async #answer(ask: Ask): Promise<void> {
    const { generation } = this.#bodies
    try {
      const loaded = await this.load(ask)
      if (ask.flags & Flag.Layers) this.#send(await layersFrame(ask, loaded))
      else this.#reply(ask, loaded, generation)
    } catch (error) {
      this.#send(failureFrame(ask.id, error))
    }
  }

  #reply({ id, call: { route, scope } }: Ask, { answer, content }: Loaded, generation: number): void {
    const { key, type, body, data, loader, basis } = answer
    const shelf = { keeper: this, key, type, route, scope }
    const isPassedOn = body && this.#opposite && body === this.#bodies.get({ ...shelf, keeper: this.#opposite })
    // A small body that exists already costs less to send than to be asked for.
    const goesAlong = !isPassedOn && Number(body?.content?.length) <= smallBody && !this.#bodies.get(shelf)
    const sent = content ?? (goesAlong ? body?.content : undefined)
    if (body) this.#bodies.set(shelf, body, generation)
    const flags = (body ? Flag.HasBody : 0) | (isPassedOn ? Flag.PassedOn : 0)
    const bodyBasis = body && sent !== undefined ? body.maker.bodyBasis : ''
    this.#send([Kind.Result, id, flags, key, type, data, loader, basis, bodyBasis, 0], sent)
  }
}

type Reply = [frame: ResultFrame, content: Content | undefined]

/** The rest of the chain, in another realm. A body stays there until it is read, and crosses once. */
export class LinkClient {
  /** Settles when every loader above has started, with whether one there has a `close` hook. */
  readonly ready: Promise<boolean>
  readonly #bodies: BodyTable
  readonly #send: Send
  readonly #opposite: Opposite | undefined
  readonly #replies: Replies<Reply>
  #setReady = (_hasCloseHook: boolean): void => {}

  constructor(bodies: BodyTable, send: Send, counter?: CallCounter, opposite?: Opposite) {
    this.#bodies = bodies
    this.#send = send
    this.#opposite = opposite
    this.#replies = new Replies(counter)
    this.ready = new Promise((resolve) => {
      this.#setReady = resolve
    })
  }

  readonly resolve: Link = async (call) => {
    const { generation } = this.#bodies
    const reply = await this.#ask(call, 0, undefined)
    const [, , flags, key, type, data, loader, basis] = reply[0]
    const shelf = { keeper: this, key, type, route: call.route, scope: call.scope }
    let body: LazyBody | undefined
    if (flags & Flag.PassedOn) {
      body = this.#bodies.get({ ...shelf, keeper: this.#opposite as Opposite })
      // It was dropped on the way.
      if (!body) return this.resolve(call)
    } else if (flags & Flag.HasBody) body = this.#bodyAt(shelf, call, reply, generation)
    return { key, type, body, data, loader, basis }
  }

  receive(frame: Frame, content: Content | undefined): void {
    if (frame[0] === Kind.Result) this.#replies.resolve(frame[1], [frame, content])
    else if (frame[0] === Kind.Failure) this.#replies.reject(frame[1], frame[2], frame[3])
    else if (frame[0] === Kind.Ready) this.#setReady(frame[1] === 1)
  }

  #bodyAt(shelf: ScopedShelf, call: Call, [frame, sentAlong]: Reply, generation: number): LazyBody {
    const { key, type, route } = shelf
    const maker = {
      isDerived: true,
      bodyBasis: frame[8],
      make: async (origin: number): Promise<Content> => {
        const [read, content] = await this.#ask({ ...call, origin }, Flag.WithBody, shelf)
        maker.bodyBasis = read[8]
        return content as Content
      },
      layers: async (content: Content, origin: number): Promise<MapLayer[]> => {
        const [read] = await this.#ask({ ...call, origin }, Flag.Layers, { key, type, digest: digest(content) })
        return decodeData(read[5]) as MapLayer[]
      },
      forget: (origin: number | null): void => this.#send([Kind.Forget, key, type, route, origin]),
    }
    const body = this.#bodies.offer(shelf, maker, generation)
    return sentAlong !== undefined && !body.isStarted ? body.fill(sentAlong, call.origin) : body
  }

  #ask(call: Call, flags: number, known: Known | undefined): Promise<Reply> {
    return this.#replies.expect((id) => this.#send(frameOf({ id, flags, call, known })))
  }
}

/** Counts the calls whose replies come over a bus, for which a thread may block. */
export interface CallCounter {
  awaitedCalls: number
}

/** Calls to another realm that wait for their replies. They need no deadline: the host has one for the request. */
export class Replies<T> {
  readonly #waiters = new Map<number, { resolve(value: T): void; reject(error: unknown): void }>()
  readonly #counter: CallCounter
  #lastId = 0

  constructor(counter = { awaitedCalls: 0 }) {
    this.#counter = counter
  }

  /** Calls `send` with a new id, and settles when the reply with that id comes. */
  expect(send: (id: number) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      const id = (this.#lastId + 1) | 0
      this.#lastId = id
      send(id)
      this.#waiters.set(id, { resolve, reject })
      this.#counter.awaitedCalls++
    })
  }

  resolve(id: number, value: T): void {
    this.#waiters.get(id)?.resolve(value)
    this.#end(id)
  }

  reject(id: number, error: EncodedData, basis: string): void {
    this.#waiters.get(id)?.reject(attachBasis(decodeData(error), basis))
    this.#end(id)
  }

  #end(id: number): void {
    if (this.#waiters.delete(id)) this.#counter.awaitedCalls--
  }
}
