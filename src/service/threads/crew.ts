import { newBusMemory, type Receiver } from '../../bridge/bus.ts'
import { Doorbell, newBellMemory } from '../../bridge/doorbell.ts'
import { prepareForBody } from '../../bridge/slabs.ts'
import type { Frame } from '../../protocol/frames.ts'
import type { BusEnd, Delivered } from '../../protocol/plan.ts'
import { type ChainAddress, newWords } from '../../protocol/sharing.ts'
import type { Configuration } from '../options/options.ts'
import { type CrewThread, LoaderThread } from './loader-thread.ts'

export interface CrewListener {
  receive(thread: CrewThread, frame: Frame, body: Uint8Array | undefined): void
  /** There may be something to pump. */
  wake(): void
  onExit(): void
}

/** Enough for host calls and supervision. */
const controlBusSize = 16 * 1024

/** The threads of a chain, joined by buses. They start together and are replaced together, so no link is ever mended. */
export class Crew {
  readonly threads: readonly CrewThread[]
  readonly first: CrewThread
  /** Whether another host started the threads. */
  readonly isBorrowed: boolean
  readonly #hostBell = newBellMemory()
  #address: ChainAddress | undefined
  readonly #bell: Doorbell
  readonly #receivers: readonly Receiver[]
  readonly #listener: CrewListener
  #isDismissed = false

  /** With an `address`, it joins the threads there and starts none. */
  constructor(configuration: Configuration, delivered: Delivered, listener: CrewListener, address?: ChainAddress) {
    const { threads, settings, busSize } = configuration
    const hostBell = this.#hostBell
    this.#address = address
    this.isBorrowed = address !== undefined
    const bells = address?.threads.map(({ bell }) => bell) ?? threads.map(newBellMemory)
    const links = (address ? [] : bells)
      .slice(1)
      .map((bell, below) => connect(bells[below] as SharedArrayBuffer, bell, busSize))
    const seats = address && newWords(threads.length)
    this.threads = threads.map((loaders, index) => {
      const bell = bells[index] as SharedArrayBuffer
      const [hostEnd, host] = connect(hostBell, bell, index === 0 ? busSize : Math.min(busSize, controlBusSize))
      const known = index === 0 ? delivered : { forms: [], keys: [] }
      const shared = address?.threads[index]
      if (shared && seats) {
        const { SharedThread } = require('./shared-thread.ts') as typeof import('./shared-thread.ts')
        return new SharedThread(shared, hostEnd, { bus: host, seats, index, delivered: known })
      }
      const ends = { host, child: links[index - 1]?.[1], parent: links[index]?.[0] }
      const setup = { loaders, settings, bell, ...ends, delivered: known }
      return new LoaderThread(setup, hostEnd, listener.onExit)
    })
    this.first = this.threads[0] as CrewThread
    this.#bell = new Doorbell(hostBell)
    this.#listener = listener
    this.#receivers = this.threads.map((thread) => (frame, body) => {
      if (!this.#isDismissed) listener.receive(thread, frame, body)
    })
    this.#bell.listen(this.#isReady, this.#onRing)
  }

  get isShared(): boolean {
    return this.#address !== undefined
  }

  /** Whether some host has given these threads up. */
  get isAbandoned(): boolean {
    return this.#address !== undefined && isAbandoned(this.#address)
  }

  share(): ChainAddress {
    if (this.#address) return this.#address
    for (const thread of this.threads) thread.openLobby()
    const threads = this.threads.map(({ address }) => address)
    this.#address = { threads, ownerBell: this.#hostBell, abandoned: newWords(1) }
    return this.#address
  }

  /** Tells every host to leave the threads, and the owner to end them. */
  abandon(): void {
    // A host that was never let in has learned nothing about the loaders.
    if (!this.#address || !this.threads.every((thread) => thread.isSeated)) return
    Atomics.store(this.#address.abandoned, 0, 1)
    new Doorbell(this.#address.ownerBell).ring()
  }

  send(thread: CrewThread, frame: Frame): void {
    thread.bus.send(frame)
    // Room may have come before the bus asked for it, while this thread was already listening.
    if (thread.bus.hasBacklog()) this.#bell.ring()
  }

  pump(): void {
    for (let i = 0; i < this.threads.length; i++) this.threads[i]?.bus.pump(this.#receivers[i] as Receiver)
  }

  /** Blocks until there may be something to pump, for `timeout` ms at most. */
  wait(timeout: number): void {
    prepareForBody()
    this.#bell.wait(this.#isReady, timeout)
  }

  /** Stops listening at once, and settles when the threads have ended. */
  async dismiss(): Promise<void> {
    this.#isDismissed = true
    this.#bell.ring()
    await Promise.all(this.threads.map((thread) => thread.terminate()))
  }

  readonly #isReady = (): boolean => {
    for (const thread of this.threads) if (thread.bus.isReady()) return true
    return false
  }

  readonly #onRing = (): void => {
    if (this.#isDismissed) return
    this.#listener.wake()
    if (!this.#isDismissed) this.#bell.listen(this.#isReady, this.#onRing)
  }
}

export const isAbandoned = ({ abandoned }: ChainAddress): boolean => Atomics.load(abandoned, 0) === 1

function connect(lower: SharedArrayBuffer, upper: SharedArrayBuffer, size: number): [BusEnd, BusEnd] {
  const memory = newBusMemory(size)
  return [
    { memory, side: 0, peerBell: upper },
    { memory, side: 1, peerBell: lower },
  ]
}
