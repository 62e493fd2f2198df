import { Bus, type Receiver } from '../../bridge/bus.ts'
import { Lifeline, openChannel } from '../../bridge/lifeline.ts'
import { type Frame, Kind } from '../../protocol/frames.ts'
import type { Delivered } from '../../protocol/plan.ts'
import { type Application, Seat } from '../../protocol/sharing.ts'
import type { Send } from '../links/link-client.ts'
import type { Segment } from '../segment.ts'
import type { Front } from './front.ts'

/** How often hosts that have ended are looked for. */
const sweepMilliseconds = 250

export interface SharersSetup {
  readonly segment: Segment
  senderFor(bus: Bus): Send
  wake(): void
  /** Present on the first thread. It settles once the loaders have started. */
  readonly newFront: ((send: Send, delivered: Delivered) => Promise<Front>) | undefined
}

interface Sharer {
  readonly bus: Bus
  readonly seats: Int32Array
  readonly lifeline: Lifeline
  readonly receive: Receiver
  front: Front | undefined
}

/** A loader thread's hosts other than its owner. Each has a bus of its own, and on the first thread a `Front`. */
export class Sharers {
  readonly #setup: SharersSetup
  readonly #sharers = new Set<Sharer>()
  #sweeper: NodeJS.Timeout | undefined

  constructor(lobby: string, setup: SharersSetup) {
    this.#setup = setup
    openChannel(lobby).onmessage = (event) => void this.#admit((event as { data: Application }).data)
  }

  isReady(): boolean {
    for (const { bus, front } of this.#sharers) if (bus.isReady() || front?.prefetcher.hasWork) return true
    return false
  }

  run(): void {
    for (const { bus, receive, front } of this.#sharers) {
      bus.pump(receive)
      front?.prefetcher.start()
    }
  }

  tell(frame: Frame): void {
    for (const { bus } of this.#sharers) bus.send(frame)
  }

  async #admit({ bus: end, seats, index, lifeline, delivered }: Application): Promise<void> {
    if (Atomics.load(seats, index) !== Seat.Wanted) return
    const { segment, senderFor, newFront, wake } = this.#setup
    const bus = new Bus(end)
    const send = senderFor(bus)
    const early: Frame[] = []
    const receive = (frame: Frame): void => {
      if (frame[0] === Kind.Probe) void segment.answerProbe(frame[1], frame[2], send, sharer.front)
      else if (frame[0] === Kind.AddRoot) segment.fromHost(frame)
      else if (sharer.front) sharer.front.receive(frame)
      else early.push(frame)
    }
    const sharer: Sharer = { bus, seats, lifeline: new Lifeline(lifeline), receive, front: undefined }
    Atomics.compareExchange(seats, index, Seat.Wanted, Seat.Taken)
    Atomics.notify(seats, index)
    segment.activity.sharers = this.#sharers.add(sharer).size
    this.#sweeper ??= setInterval(() => this.#sweep(), sweepMilliseconds)
    if (!newFront) return wake()
    // No request goes up the chain until every thread can tell this host of its death.
    for (const other of seats.keys()) await Atomics.waitAsync(seats, other, Seat.Wanted).value
    sharer.front = await newFront(send, delivered)
    if (!this.#sharers.has(sharer)) sharer.front.leave()
    else for (const frame of early.splice(0)) sharer.front.receive(frame)
    wake()
  }

  #sweep(): void {
    for (const sharer of this.#sharers) {
      if (Atomics.load(sharer.seats, 0) !== Seat.Left && sharer.lifeline.isHeld()) continue
      for (const index of sharer.seats.keys()) {
        Atomics.store(sharer.seats, index, Seat.Left)
        Atomics.notify(sharer.seats, index)
      }
      this.#sharers.delete(sharer)
      sharer.lifeline.close()
      sharer.front?.leave()
    }
    this.#setup.segment.activity.sharers = this.#sharers.size
    if (this.#sharers.size > 0) return
    clearInterval(this.#sweeper)
    this.#sweeper = undefined
  }
}
