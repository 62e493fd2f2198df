// A satellite is a realm outside the threads that the host knows: in a child process, a pool, or a thread started
// later. The thread that owns it plays its child, its parent and its host, over one channel.
import type { Endpoint, Remote } from 'comlink'
import type { Call } from '../../protocol/call.ts'
import { errorToText } from '../../protocol/data.ts'
import type { TraceEvent } from '../../protocol/events.ts'
import { Certainty, type Content, type DiedFrame, type Frame, Kind, type Send } from '../../protocol/frames.ts'
import { type LoaderPlan, Status, type ThreadPlan } from '../../protocol/plan.ts'
import { within } from '../../system/clock.ts'
import type { Task } from '../activity.ts'
import type { Answer } from '../body.ts'
import { failureFrame, type Link, LinkClient, LinkServer } from '../link.ts'
import type { Holder, Outside, Realm } from '../realm.ts'

export enum Wire {
  Child,
  Parent,
  Host,
  /** comlink's messages, for a `SatelliteControl`. */
  Control,
}

export type Envelope = [wire: Wire, frame: Frame, body?: Content | undefined]

export type SatelliteControl = Pick<Realm, 'holderOf' | 'takeEvents' | 'close'>

/** The first message to a satellite. */
export type SatellitePlan = Pick<ThreadPlan, 'loaders' | 'settings'>

/** The owner's hold on a running satellite. */
export interface Channel {
  post(message: Envelope | SatellitePlan): void
  /** Settles when it has ended. */
  end(): Promise<void>
}

export interface ChannelEvents {
  receive(envelope: Envelope): void
  /** It has ended, and all that it sent has been received. `how` completes "Loader X ...". */
  ended(how: string, cause?: unknown): void
}

/** Cloning a view would copy the whole slab that it lies in. */
export const compact = (body: Content | undefined): Content | undefined =>
  typeof body === 'object' && body.length < body.buffer.byteLength ? new Uint8Array(body) : body

/** One end of the control wire, as comlink wants it. */
export function controlEndpoint(post: (envelope: Envelope) => void): Endpoint & { receive(data: unknown): void } {
  const target = new EventTarget()
  return Object.assign(target, {
    postMessage: (message: Frame) => post([Wire.Control, message]),
    receive: (data: unknown) => target.dispatchEvent(Object.assign(new Event('message'), { data })),
  })
}

/** Shorter than the host's own patience, so that it hears which loader is stuck. */
const patienceMilliseconds = 60
const closeMilliseconds = 2000

export interface SatelliteSetup {
  readonly loaders: LoaderPlan[]
  launch(events: ChannelEvents, heapMegabytes: number): Channel
  /** Its number in the owner's activity. */
  readonly index: number
  readonly owner: Realm
  onDeath(lastWords: DiedFrame): void
  /** Called whenever a request or a read there has ended. */
  onRoom?(): void
}

/** The owner's end of a satellite. Links to and from it are the same as between threads. */
export class Satellite implements Outside {
  /** Settles when its loaders have started. */
  readonly ready: Promise<void>
  isReady = false
  isEnded = false
  readonly #setup: SatelliteSetup
  readonly #channel: Channel
  readonly #client: LinkClient
  readonly #server: LinkServer
  /** Its parents, by `route`. */
  readonly #parents = new Map<number, Link>()
  /** Its requests and reads, by id. */
  readonly #open = new Map<number, Task>()
  readonly #endpoint = controlEndpoint((envelope) => this.#channel.post(envelope))
  #remote: Remote<SatelliteControl> | undefined
  #lastWords: DiedFrame | undefined

  constructor(setup: SatelliteSetup) {
    const { loaders, owner } = setup
    const toParent: Link = (call) => (this.#parents.get(call.route) as Link)(call)
    this.#setup = setup
    this.#server = new LinkServer(toParent, owner.bodies, this.#sender(Wire.Parent))
    this.#client = new LinkClient(owner.bodies, this.#sender(Wire.Child), undefined, this.#server)
    const events: ChannelEvents = { receive: this.#receive.bind(this), ended: this.#ended.bind(this) }
    this.#channel = setup.launch(events, owner.settings.heapMegabytes)
    this.#channel.post({ loaders, settings: owner.settings })
    this.ready = this.#client.ready.then((hasCloseHook) => {
      this.isReady = true
      if (hasCloseHook) owner.activity.status[Status.HasCloseHook] = 1
    })
    owner.outside.add(this)
  }

  get load(): number {
    return this.#open.size
  }

  readonly resolve = (call: Call, parent: Link): Promise<Answer> => {
    this.#parents.set(call.route, parent)
    return this.#client.resolve(call)
  }

  /** Sends a frame as its host. */
  tell(frame: Frame): void {
    this.#channel.post([Wire.Host, frame])
  }

  async holderOf(origin: number): Promise<Holder> {
    if (this.load === 0) return [null, Certainty.None]
    const holdsIt = [...this.#open.values()].some((task) => task.origin === origin)
    const name = this.#setup.owner.activity.nameOf(this.#setup.index)
    const holder = await within(patienceMilliseconds, this.#control().holderOf(origin))
    return holder ?? (holdsIt ? [name, Certainty.Stuck] : [null, Certainty.None])
  }

  async takeEvents(): Promise<TraceEvent[]> {
    return this.isReady ? this.#control().takeEvents() : []
  }

  async close(): Promise<void> {
    if (this.isReady) await this.#control().close()
  }

  /** Whether an answer's body is the parent's own, which then never made the trip. */
  passedOn({ key, type, body }: Answer, route: number): boolean {
    return this.#setup.owner.bodies.get({ keeper: this.#server, key, type, route }) === body
  }

  /** Ends an idle satellite, after its loaders have closed. */
  async retire(): Promise<void> {
    this.isEnded = true
    const { tracer, bodies } = this.#setup.owner
    if (tracer) for (const event of await this.takeEvents()) tracer.add(event)
    await within(closeMilliseconds, this.close())
    await this.end()
    bodies.release(this.#server, this.#client)
  }

  end(): Promise<void> {
    this.isEnded = true
    this.#setup.owner.outside.delete(this)
    return this.#channel.end()
  }

  #control(): Remote<SatelliteControl> {
    this.#remote ??= (require('comlink') as typeof import('comlink')).wrap<SatelliteControl>(this.#endpoint)
    return this.#remote
  }

  #sender(wire: Wire): Send {
    const { owner, index } = this.#setup
    return (frame, body) => {
      if (wire === Wire.Child && (frame[0] === Kind.Resolve || frame[0] === Kind.Read)) {
        this.#open.set(frame[1], owner.activity.begin(index, frame[7], frame[0] === Kind.Read))
      }
      this.#channel.post([wire, frame, compact(body)])
    }
  }

  #receive([wire, frame, body]: Envelope): void {
    const { owner, onRoom } = this.#setup
    if (wire === Wire.Control) this.#endpoint.receive(frame)
    else if (wire === Wire.Parent) this.#server.receive(frame)
    else if (wire === Wire.Child) {
      this.#client.receive(frame, body)
      if (frame[0] !== Kind.Result && frame[0] !== Kind.Failure) return
      owner.activity.end(this.#open.get(frame[1]) as Task)
      this.#open.delete(frame[1])
      onRoom?.()
    } else if (frame[0] === Kind.Died) this.#lastWords = frame
    else if (frame[0] === Kind.HostCall) {
      const [, id, name, args] = frame
      owner.callHost(name, args).then(
        (value) => this.tell([Kind.HostReturn, id, value]),
        (error) => this.tell(failureFrame(id, error)),
      )
    }
  }

  #ended(how: string, cause?: unknown): void {
    if (this.isEnded) return
    const { owner, index, onDeath } = this.#setup
    this.isEnded = true
    owner.outside.delete(this)
    const origins = this.isReady ? [...new Set(Array.from(this.#open.values(), ({ origin }) => origin))] : null
    const encodedCause = cause === undefined ? null : errorToText(cause)
    onDeath(this.#lastWords ?? [Kind.Died, owner.activity.nameOf(index), how, encodedCause, JSON.stringify(origins)])
  }
}
