// Lets hosts other than its owner into a loader thread. Each has a bus of its own, and on the first thread a session.
import type { Bus } from '../bridge/bus.ts'
import type { HostSession, NewSession } from '../chain/host-session.ts'
import type { Realm } from '../chain/realm.ts'
import { type BusEnd, Status } from '../protocol/plan.ts'
import { type Application, Lifeline, openChannel, Seat } from './channels.ts'
import { keepFresh } from './fresh.ts'

/** How often hosts that have ended are looked for. */
const sweepMilliseconds = 250

export interface LobbySetup {
  readonly realm: Realm
  admit(end: BusEnd): { bus: Bus; serve(session: HostSession): void; leave(): void }
  /** Present on the first thread. It settles once the loaders have started, with the sessions so far. */
  readonly sessions: Promise<[NewSession, HostSession[]]> | undefined
}

export function openLobby(name: string, { realm, admit, sessions }: LobbySetup): void {
  const { status } = realm.activity
  const ready = sessions?.then(([newSession, [owners]]) => {
    keepFresh(owners as HostSession, realm)
    return newSession
  })

  async function seat({ bus, seats, index, lifeline: lifelineName, delivered }: Application): Promise<void> {
    if (Atomics.load(seats, index) !== Seat.Wanted) return
    const host = admit(bus)
    const lifeline = new Lifeline(lifelineName)
    let hasLeft = false
    const sweeper = setInterval(() => {
      hasLeft = Atomics.load(seats, 0) === Seat.Left || !lifeline.isHeld()
      if (!hasLeft) return
      for (const other of seats.keys()) {
        Atomics.store(seats, other, Seat.Left)
        Atomics.notify(seats, other)
      }
      clearInterval(sweeper)
      lifeline.close()
      host.leave()
      Atomics.sub(status, Status.Sharers, 1)
    }, sweepMilliseconds)
    Atomics.add(status, Status.Sharers, 1)
    Atomics.compareExchange(seats, index, Seat.Wanted, Seat.Taken)
    Atomics.notify(seats, index)
    if (!ready) return
    // No request goes up the chain until every thread can tell this host of its death.
    for (const other of seats.keys()) await Atomics.waitAsync(seats, other, Seat.Wanted).value
    const newSession = await ready
    if (hasLeft) return
    const session = newSession(host.bus, delivered)
    keepFresh(session, realm)
    host.serve(session)
  }

  openChannel(name).onmessage = (event) => void seat((event as { data: Application }).data)
}
