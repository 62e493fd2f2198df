import { Bus } from '../bridge/bus.ts'
import { newBellMemory } from '../bridge/doorbell.ts'
import { invalid } from '../protocol/errors.ts'
import { Kind } from '../protocol/frames.ts'
import { type BusEnd, type ChainSettings, newWords, Status } from '../protocol/plan.ts'
import { type Configuration, configure } from '../service/options.ts'
import type { Requests } from '../service/requests.ts'
import { abandon, ChainThreads, type Connect, hostBus, type LoaderThread, ownThreads } from '../service/threads.ts'
import type { ServiceOptions, SharedChain } from '../service/types.ts'
import { type Application, drain, Lifeline, newChannelName, openChannel, Seat, type ThreadAddress } from './channels.ts'
import { fromPortable, type PortableOptions, toPortable, withdrawHost } from './portable.ts'

interface Handle {
  /** They lead to one set of threads. Those that replace them have other addresses. */
  readonly addresses: readonly ThreadAddress[]
  /** With `settings`, all that a sharer needs to start the same chain by itself. */
  readonly portable: PortableOptions
  readonly settings: ChainSettings
  readonly plans: Configuration['threads']
}

const addressesOf = new WeakMap<ChainThreads, Handle['addresses']>()
/** A sharer passes on the options that it was given, so that host functions stay one step away. */
const inherited = new WeakMap<Configuration, PortableOptions>()

/** Opens a service's threads to other hosts. Those that replace them are its own alone, until it shares again. */
export function offer(configuration: Configuration, requests: Requests): { handle(): SharedChain; withdraw(): void } {
  const { options, settings } = configuration
  const { base, rootPackage } = settings
  const portable = inherited.get(configuration) ?? toPortable({ ...options, root: options.root && base, rootPackage })
  return {
    handle() {
      requests.pump()
      requests.check()
      const threads = requests.liveThreads()
      const addresses = addressesOf.get(threads) ?? open(threads, requests.check)
      return { addresses, portable, settings, plans: configuration.threads } satisfies Handle as unknown as SharedChain
    },
    withdraw() {
      if (portable.relay && !inherited.has(configuration)) withdrawHost(portable.relay)
    },
  }
}

function open(threads: ChainThreads, onAbandoned: () => void): Handle['addresses'] {
  const addresses = threads.all.map((thread) => {
    const { bell, status, loaders } = thread
    const lobby = newChannelName()
    void thread.control((control) => control.openLobby(lobby))
    return { lobby, bell, status, loaders }
  })
  threads.use = 'shared'
  addressesOf.set(threads, addresses)
  // Only the owner can end a thread that a sharer has found stuck.
  void Promise.resolve(Atomics.waitAsync(threads.first.status, Status.IsAbandoned, 0).value).then(onAbandoned)
  return addresses
}

/** A chain may have a sharer for each core, and keeps a copy of every body that any of them has. */
const idleBytes = 16 * 1024 * 1024

/** The setup of a service that uses another's threads for as long as they last, and then its own. */
export function join({ shared, timeout, prefetch, ...others }: ServiceOptions): [Configuration, Connect] {
  const handle = shared as unknown as Handle | null
  if (!(handle?.addresses?.[0]?.bell instanceof SharedArrayBuffer)) {
    throw invalid('shared', 'the result of share(), or a structured clone of it', shared)
  }
  for (const [name, value] of Object.entries(others)) {
    if (value !== undefined) throw invalid(name, "left out beside shared, which brings the owner's", value)
  }
  const { addresses, portable, settings, plans } = handle
  const own = { timeout: timeout ?? portable.options.timeout, prefetch: prefetch ?? portable.options.prefetch }
  const checked = configure(fromPortable({ ...portable, options: { ...portable.options, ...own } }))
  const configuration = {
    ...checked,
    threads: plans,
    settings: { ...structuredClone(settings), timeout: checked.settings.timeout },
    idleBytes,
  }
  inherited.set(configuration, portable)
  let mayBorrow = !addresses.some(({ status }) => Atomics.load(status, Status.IsAbandoned))
  const connect: Connect = (delivered, listener) => {
    if (!mayBorrow) return ownThreads(configuration)(delivered, listener)
    mayBorrow = false
    const hostBell = newBellMemory()
    const seats = newWords(addresses.length)
    const borrowed = addresses.map((address, index) => {
      const [hostEnd, bus] = hostBus(hostBell, address.bell, index, configuration.busSize)
      return borrow(address, hostEnd, { bus, seats, index, delivered, lifeline: newChannelName() })
    })
    const threads = new ChainThreads(borrowed, hostBell, listener)
    threads.use = 'borrowed'
    addressesOf.set(threads, addresses)
    // After a warm start, this host has found roots before it had any thread to tell.
    for (const root of configuration.settings.roots) threads.send([Kind.AddRoot, root])
    return threads
  }
  return [configuration, connect]
}

/** About three seconds of waiting. A thread that has not let this host in by then is stuck, or ended with its owner. */
const maxApplications = 150

function borrow({ lobby: name, ...thread }: ThreadAddress, hostEnd: BusEnd, application: Application): LoaderThread {
  const { seats, index } = application
  const bus = new Bus(hostEnd)
  const lifeline = new Lifeline(application.lifeline)
  const lobby = openChannel(name)
  let applications = 1
  lobby.postMessage(application)
  return {
    ...thread,
    bus,
    ending() {
      const isSeated = Atomics.load(seats, index) === Seat.Taken
      drain(lobby)
      // The thread may not have opened its lobby yet.
      if (!isSeated) lobby.postMessage(application)
      const lives = isSeated ? lifeline.isHeld() : ++applications < maxApplications
      return lives ? undefined : { how: 'lost its thread', detail: '' }
    },
    async control() {},
    async end(isFaulty) {
      // A host that was never let in has learned nothing about the loaders.
      if (isFaulty && seats.every((seat) => seat === Seat.Taken)) abandon(thread.status)
      Atomics.store(seats, index, Seat.Left)
      lobby.close()
      lifeline.close()
    },
  }
}
