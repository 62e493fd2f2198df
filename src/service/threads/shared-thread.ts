import type { BroadcastChannel } from 'node:worker_threads'
import { Bus } from '../../bridge/bus.ts'
import { drain, Lifeline, openChannel } from '../../bridge/lifeline.ts'
import type { BusEnd } from '../../protocol/plan.ts'
import { type Application, newChannelName, Seat, type ThreadAddress } from '../../protocol/sharing.ts'
import { Status } from '../../protocol/status.ts'
import type { CrewThread } from './loader-thread.ts'

/** About three seconds of waiting. A thread that has not let this host in by then is stuck, or ended with its owner. */
const maxApplications = 150

/** A host's hold on a loader thread that another host started. */
export class SharedThread implements CrewThread {
  readonly bus: Bus
  readonly address: ThreadAddress
  readonly error = undefined
  hasCloseHook = false
  hasProcess = false
  readonly #status: Int32Array
  readonly #application: Application
  readonly #lobby: BroadcastChannel
  readonly #lifeline: Lifeline
  #applications = 1

  constructor(address: ThreadAddress, hostEnd: BusEnd, application: Omit<Application, 'lifeline'>) {
    this.address = address
    this.bus = new Bus(hostEnd)
    this.#status = new Int32Array(address.status)
    this.#application = { ...application, lifeline: newChannelName() }
    this.#lifeline = new Lifeline(this.#application.lifeline)
    this.#lobby = openChannel(address.lobby)
    this.#lobby.postMessage(this.#application)
  }

  get loader(): string {
    return this.address.loaders[this.status(Status.Loader)] as string
  }

  get isSeated(): boolean {
    return Atomics.load(this.#application.seats, this.#application.index) === Seat.Taken
  }

  status(word: Status): number {
    return Atomics.load(this.#status, word)
  }

  isAlive(): boolean {
    drain(this.#lobby)
    if (this.isSeated) return this.#lifeline.isHeld()
    // The thread may not have opened its lobby yet.
    this.#lobby.postMessage(this.#application)
    return ++this.#applications < maxApplications
  }

  /** The owner has opened the lobby, and will close the loaders. */
  openLobby(): void {}
  async closeLoaders(): Promise<void> {}

  async terminate(): Promise<void> {
    Atomics.store(this.#application.seats, this.#application.index, Seat.Left)
    this.#lobby.close()
    this.#lifeline.close()
  }
}
