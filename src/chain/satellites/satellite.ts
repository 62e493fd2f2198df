import type { Call } from '../../protocol/call.ts'
import { encodeData, encodeThrown } from '../../protocol/data.ts'
import type { TraceEvent } from '../../protocol/events.ts'
import { type DiedFrame, type Frame, type HostCallFrame, Kind } from '../../protocol/frames.ts'
import type { LoaderPlan } from '../../protocol/plan.ts'
import { Certainty } from '../../protocol/status.ts'
import { within } from '../../system/clock.ts'
import type { Answer, Hop, Resolver } from '../links/link.ts'
import { LinkClient, type Send } from '../links/link-client.ts'
import { LinkServer } from '../links/link-server.ts'
import type { Task } from '../realm/activity.ts'
import type { Segment } from '../segment.ts'
import { type Channel, compact, type Envelope, type Launch, Wire } from './wire.ts'

/** Shorter than the host's own patience, so that it hears which loader is stuck. */
const patienceMilliseconds = 60

const closeMilliseconds = 2000

type Holder = [loader: string | null, certainty: Certainty]

export interface SatelliteSetup {
  readonly loaders: LoaderPlan[]
  readonly launch: Launch
  /** Its number in the owner's activity. */
  readonly index: number
  readonly owner: Segment
  /** Called whenever a request or a read there has ended. */
  onRoom?(): void
  /** Takes its death, in place of the host, which would restart the chain. */
  onDeath?(lastWords: DiedFrame): void
}

/** The owner's end of a satellite. Links to and from it are the same as between threads. */
export class Satellite implements Hop {
  /** Settles when its loaders have started. */
  readonly ready: Promise<void>
  isReady = false
  isEnded = false
  readonly #setup: SatelliteSetup
  readonly #channel: Channel
  readonly #client: LinkClient
  readonly #server: LinkServer
  /** Its parents, by `route`. */
  readonly #parents = new Map<number, Resolver>()
  /** Its requests and reads, by id. */
  readonly #open = new Map<number, Task>()
  readonly #listeners = new Map<Kind, (frame: Frame) => void>()
  #lastWords: DiedFrame | undefined

  constructor(setup: SatelliteSetup) {
    const { loaders, owner } = setup
    this.#setup = setup
    const chain = {
      resolve: (call: Call) => (this.#parents.get(call.route) as Resolver).resolve(call),
      invalidate() {},
    }
    this.#server = new LinkServer(chain, this.#sender(Wire.Parent))
    this.#client = new LinkClient(this.#sender(Wire.Child), { awaitedCalls: 0 }, this.#server)
    this.#channel = setup.launch({
      receive: (envelope) => this.#receive(envelope),
      ended: (...end) => this.#ended(...end),
    })
    this.#channel.post({ loaders, settings: owner.settings })
    this.ready = this.#client.ready.then(() => {
      this.isReady = true
    })
    owner.satellites.add(this)
  }

  get load(): number {
    return this.#open.size
  }

  resolve(call: Call, parent: Resolver): Promise<Answer> {
    this.#parents.set(call.route, parent)
    return this.#client.resolve(call)
  }

  invalidate(keys: readonly string[], filesChanged: boolean): void {
    this.#client.invalidate(keys, filesChanged)
  }

  /** Sends a frame as its host. */
  tell(frame: Frame): void {
    this.#channel.post([Wire.Host, frame, undefined])
  }

  async probe(origin: number): Promise<Holder> {
    if (this.load === 0) return [null, Certainty.None]
    const holdsIt = [...this.#open.values()].some((task) => task.origin === origin)
    const name = this.#setup.owner.activity.nameOf(this.#setup.index)
    let holder: Holder = holdsIt ? [name, Certainty.Stuck] : [null, Certainty.None]
    const reply = this.#ask([Kind.Probe, 0, origin], Kind.Holding).then((frame) => {
      if (frame[0] === Kind.Holding) holder = [frame[2], frame[3]]
    })
    await within(patienceMilliseconds, reply)
    return holder
  }

  async takeEvents(): Promise<TraceEvent[]> {
    const reply = this.isReady ? await this.#ask([Kind.Events, ''], Kind.Events) : undefined
    return reply?.[0] === Kind.Events ? JSON.parse(reply[1]) : []
  }

  async closeLoaders(): Promise<void> {
    if (this.isReady) await this.#ask([Kind.Close], Kind.Close)
  }

  /** Whether an answer's body is the parent's own, which then never made the trip. */
  passedOn({ key, source }: Answer, shelf: string): boolean {
    return this.#server.holds(key, shelf) === source
  }

  /** Ends an idle satellite, after its loaders have closed. */
  async retire(): Promise<void> {
    this.isEnded = true
    const { tracer } = this.#setup.owner
    if (tracer) for (const event of await this.takeEvents()) tracer.add(event)
    await within(closeMilliseconds, this.closeLoaders())
    await this.end()
  }

  end(): Promise<void> {
    this.isEnded = true
    this.#setup.owner.satellites.delete(this)
    return this.#channel.end()
  }

  #ask(frame: Frame, reply: Kind): Promise<Frame> {
    this.tell(frame)
    return new Promise((resolve) => this.#listeners.set(reply, resolve))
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
    if (wire === Wire.Parent) this.#server.receive(frame)
    else if (wire === Wire.Child) {
      this.#client.receive(frame, body)
      if (frame[0] === Kind.Result || frame[0] === Kind.Failure) this.#finish(frame[1])
    } else if (frame[0] === Kind.HostCall) this.#callHost(frame)
    else if (frame[0] === Kind.Died) this.#lastWords = frame
    else if (frame[0] === Kind.Closable) this.#setup.owner.toHost(frame)
    else this.#listeners.get(frame[0])?.(frame)
  }

  #finish(id: number): void {
    this.#setup.owner.activity.end(this.#open.get(id) as Task)
    this.#open.delete(id)
    this.#setup.onRoom?.()
  }

  #callHost([, id, name, args]: HostCallFrame): void {
    this.#setup.owner.callHost(name, args).then(
      (value) => this.tell([Kind.HostReturn, id, value]),
      (error) => this.tell([Kind.Failure, id, encodeThrown(error)]),
    )
  }

  #ended(how: string, cause?: unknown): void {
    if (this.isEnded) return
    const { owner, index, onDeath = owner.toHost } = this.#setup
    this.isEnded = true
    owner.satellites.delete(this)
    const origins = this.isReady ? [...new Set(Array.from(this.#open.values(), ({ origin }) => origin))] : undefined
    const encodedCause = cause === undefined ? null : encodeThrown(cause)
    onDeath(this.#lastWords ?? [Kind.Died, owner.activity.nameOf(index), how, encodedCause, encodeData(origins)])
  }
}
