// A host's hold on the threads of a chain. All but their control calls work while the host's event loop stands still.
import { closeSync, existsSync, openSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { MessageChannel, type MessagePort, type Worker } from 'node:worker_threads'
import type { Endpoint, Remote } from 'comlink'
import { Bus, newBusMemory, prepareForBody, type Receiver, recycleBusMemory } from '../bridge/bus.ts'
import { Doorbell, newBellMemory } from '../bridge/doorbell.ts'
import { loaderThreadOptions } from '../config/environment.ts'
import { type Frame, Kind } from '../protocol/frames.ts'
import { type BusEnd, type Delivered, newWords, Status, type ThreadControl, type ThreadPlan } from '../protocol/plan.ts'
import { now, within } from '../system/clock.ts'
import { brokenReliance } from '../system/reliance.ts'
import type { Configuration } from './options.ts'
import { startThread, threadFile } from './start-thread.ts'

/** What became of a loader, such as one whose thread ended with no last words. */
export interface Ending {
  /** Completes "Loader X ...". */
  readonly how: string
  /** Completes the message. */
  readonly detail: string
  readonly cause?: unknown
}

/** One loader thread, whoever started it. */
export interface LoaderThread {
  readonly bus: Bus
  readonly bell: SharedArrayBuffer
  readonly status: Int32Array
  readonly loaders: readonly string[]
  /** That of its buses to the host and to its parent, if it is this host's own. */
  readonly memory?: readonly SharedArrayBuffer[]
  /** `undefined` while it lives. */
  ending(): Ending | undefined
  /** Settles when the call has, or the thread has ended. A thread that another host started takes none. */
  control(call: (control: Remote<ThreadControl>) => Promise<void>): Promise<void>
  /** Lets go of it. If it is faulty, so does every other host. */
  end(isFaulty: boolean): Promise<void>
}

export interface ThreadsListener {
  receive(thread: LoaderThread, frame: Frame, body: Uint8Array | undefined): void
  /** There may be something to pump. */
  wake(): void
  /** A thread may have ended. */
  check(): void
}

/** Starts or finds the threads for a host that has these bodies already. */
export type Connect = (delivered: Delivered, listener: ThreadsListener) => ChainThreads

/** Only a thread that is busy, or has no core, takes any of this. */
const saveMilliseconds = 500
const running = new Set<ChainThreads>()

function saveAll(): void {
  for (const threads of running) threads.save()
}

/** The threads of a chain, joined by buses. They start together and are replaced together, so no link is ever mended. */
export class ChainThreads {
  readonly all: readonly LoaderThread[]
  readonly first: LoaderThread
  /** Who else may be asking them: nobody, other hosts too, or the host that started them. */
  use: 'alone' | 'shared' | 'borrowed' = 'alone'
  readonly #bell: Doorbell
  readonly #receivers: readonly Receiver[]
  readonly #listener: ThreadsListener
  #isDismissed = false

  constructor(threads: readonly LoaderThread[], hostBell: SharedArrayBuffer, listener: ThreadsListener) {
    this.all = threads
    this.first = threads[0] as LoaderThread
    this.#bell = new Doorbell(hostBell)
    this.#listener = listener
    this.#receivers = threads.map((thread) => (frame, body) => {
      if (!this.#isDismissed) listener.receive(thread, frame, body)
    })
    this.#bell.listen(this.#isReady, this.#onRing)
    if (running.size === 0) process.on('exit', saveAll)
    running.add(this)
  }

  get isPrefetching(): boolean {
    return Atomics.load(this.first.status, Status.Prefetching) > 0
  }

  /** Whether some host has given these threads up. */
  get isAbandoned(): boolean {
    return Atomics.load(this.first.status, Status.IsAbandoned) === 1
  }

  send(frame: Frame, { bus } = this.first): void {
    if (!this.#isDismissed) bus.send(frame)
  }

  pump(): void {
    for (let i = 0; i < this.all.length; i++) this.all[i]?.bus.pump(this.#receivers[i] as Receiver)
  }

  /** Blocks until there may be something to pump, for `timeout` ms at most. */
  wait(timeout: number): void {
    prepareForBody()
    this.#bell.wait(this.#isReady, timeout)
  }

  /** Runs the loaders' `close` hooks. Other hosts leave first, and take their requests elsewhere. */
  async closeLoaders(): Promise<void> {
    if (this.use === 'shared') abandon(this.first.status)
    const closable = this.all.filter(({ status }) => Atomics.load(status, Status.HasCloseHook))
    await Promise.all(closable.map((thread) => thread.control((control) => control.close())))
  }

  /** Has the first thread write what it has learned for later runs, which it otherwise does in a pause. */
  save(): void {
    if (!Atomics.load(this.first.status, Status.HasUnsaved)) return
    this.send([Kind.Save])
    Atomics.wait(this.first.status, Status.HasUnsaved, 1, saveMilliseconds)
  }

  /** Stops listening at once, and settles when the threads have ended. */
  async dismiss(isFaulty: boolean): Promise<void> {
    if (!isFaulty) this.save()
    running.delete(this)
    if (running.size === 0) process.off('exit', saveAll)
    this.#isDismissed = true
    this.#bell.ring()
    await Promise.all(this.all.map((thread) => thread.end(isFaulty)))
    for (const { memory = [] } of this.all) memory.forEach(recycleBusMemory)
  }

  readonly #isReady = (): boolean => {
    for (const thread of this.all) if (thread.bus.isReady()) return true
    return false
  }

  readonly #onRing = (): void => {
    if (this.#isDismissed) return
    this.#listener.wake()
    if (!this.#isDismissed) this.#bell.listen(this.#isReady, this.#onRing)
  }
}

/** Tells every host to leave a thread, and its owner to end it. */
export function abandon(status: Int32Array): void {
  Atomics.store(status, Status.IsAbandoned, 1)
  Atomics.notify(status, Status.IsAbandoned)
}

/** The loader that last had control. */
export const loaderOn = ({ loaders, status }: LoaderThread): string =>
  loaders[Atomics.load(status, Status.Loader)] as string

/** Enough for host calls and supervision. */
const controlBusSize = 16 * 1024

/** The two ends of a bus between a host and the thread at `index`. */
export const hostBus = (
  host: SharedArrayBuffer,
  thread: SharedArrayBuffer,
  index: number,
  size: number,
): [BusEnd, BusEnd] => busBetween(host, thread, index === 0 ? size : Math.min(size, controlBusSize))

function busBetween(lower: SharedArrayBuffer, upper: SharedArrayBuffer, size: number): [BusEnd, BusEnd] {
  const memory = newBusMemory(size)
  return [
    { memory, side: 0, bell: lower, peerBell: upper },
    { memory, side: 1, bell: upper, peerBell: lower },
  ]
}

export const ownThreads =
  ({ threads, settings, busSize }: Configuration): Connect =>
  (delivered, listener) => {
    const hostBell = newBellMemory()
    const bells = threads.map(newBellMemory)
    const links = bells.slice(1).map((bell, below) => busBetween(bells[below] as SharedArrayBuffer, bell, busSize))
    const started = threads.map((loaders, index) => {
      const [hostEnd, host] = hostBus(hostBell, bells[index] as SharedArrayBuffer, index, busSize)
      const ends = { host, child: links[index - 1]?.[1], parent: links[index]?.[0] }
      const known = index === 0 ? delivered : { ...delivered, forms: [], keys: [] }
      return new OwnThread({ loaders, settings, ...ends, delivered: known }, hostEnd, listener.check)
    })
    return new ChainThreads(started, hostBell, listener)
  }

const retireMilliseconds = 500
/** A thread that has run no code after this long may never do so. */
const bootMilliseconds = 250
/** More than a thread needs for its event loop and its first file. */
const descriptorsToStart = 8

class OwnThread implements LoaderThread {
  readonly bus: Bus
  readonly bell: SharedArrayBuffer
  readonly status = newWords(Status.Length)
  readonly loaders: readonly string[]
  readonly memory: readonly SharedArrayBuffer[]
  readonly #worker: Worker
  readonly #port: MessagePort
  readonly #heapMegabytes: number
  readonly #startedAt = now()
  /** What Node said of the thread's end, if the host's event loop has turned since. */
  #error: NodeJS.ErrnoException | undefined

  constructor(setup: Omit<ThreadPlan, 'status' | 'control'>, hostEnd: BusEnd, onExit: () => void) {
    const { port1, port2 } = new MessageChannel()
    this.#heapMegabytes = setup.settings.heapMegabytes
    this.#worker = startThread({
      workerData: { ...setup, status: this.status, control: port2 } satisfies ThreadPlan,
      transferList: [port2],
      ...loaderThreadOptions(),
      // The thread writes to the file descriptors itself, so Node need not set up pipes to the host's streams.
      stdout: true,
      stderr: true,
      resourceLimits: { maxOldGenerationSizeMb: this.#heapMegabytes },
    })
    this.#worker.once('exit', onExit).on('error', (error) => {
      this.#error = error
    })
    this.#worker.unref()
    // After a warning from Node's own set-up, they would ask the thread for more, which keeps the process alive.
    for (const stream of [this.#worker.stdout, this.#worker.stderr]) stream._read = () => {}
    this.#port = port1
    this.bus = new Bus(hostEnd)
    this.bell = hostEnd.peerBell
    this.memory = [hostEnd, setup.parent].flatMap((end) => end?.memory ?? [])
    this.loaders = setup.loaders.map(({ use }) => use)
  }

  ending(): Ending | undefined {
    const cause = this.#error
    const hasBooted = Atomics.load(this.status, Status.HasBooted) === 1
    const hasEnded = !this.#isPortOpen()
    if (!hasBooted) {
      const obstacle = hasEnded || now() > this.#startedAt + bootMilliseconds ? obstacleToStart() : undefined
      if (!obstacle && !hasEnded) return undefined
      const reason = obstacle ?? cause ?? `it ended before it had loaded ${threadFile}`
      return { how: 'got no thread', detail: `: ${reason}`, cause }
    }
    if (!hasEnded) return undefined
    const limit = `. Its thread may use ${this.#heapMegabytes} MB (loaderMemoryLimit)`
    if (cause?.code === 'ERR_WORKER_OUT_OF_MEMORY') return { how: 'ran out of memory', detail: limit, cause }
    if (cause) return { how: 'lost its thread', detail: `: ${cause}`, cause }
    // Every other end that is known leaves last words, and Node cannot name this one to a blocked thread.
    return { how: 'lost its thread', detail: `, with no word of why, as when it runs out of memory${limit}` }
  }

  async control(call: (control: Remote<ThreadControl>) => Promise<void>): Promise<void> {
    const { wrap } = require('comlink') as typeof import('comlink')
    const { port1, port2 } = new MessageChannel()
    // comlink's calls never settle once the other end is gone.
    const gone = new Promise<void>((resolve) => port1.once('close', resolve))
    this.#port.postMessage(port2, [port2])
    const called = call(wrap<ThreadControl>(port1 as unknown as Endpoint))
    // Whoever must wait for it has a deadline, whose timer keeps the process alive.
    port1.unref()
    await Promise.race([called, gone]).finally(() => port1.close())
  }

  async end(): Promise<void> {
    abandon(this.status)
    // A child would die with the thread anyway, but nobody would collect its exit status.
    if (Atomics.load(this.status, Status.HasProcess)) {
      await within(
        retireMilliseconds,
        this.control((control) => control.retire()),
      )
    }
    this.#port.close()
    await this.#worker.terminate()
  }

  /** A thread's `exit` event cannot reach a blocked host, but `postMessage` returns whether the other port exists. */
  #isPortOpen(): boolean {
    const isOpen: unknown = this.#port.postMessage(null)
    if (isOpen === undefined && !isProbeChecked) checkProbe()
    return isOpen === true
  }
}

let isProbeChecked = false

/** Node does not document what `postMessage` returns, and a closed port returns nothing. */
function checkProbe(): void {
  const { port1 } = new MessageChannel()
  isProbeChecked = (port1.postMessage(null) as unknown) === true
  port1.close()
  if (!isProbeChecked) throw brokenReliance('`postMessage` no longer returns whether its port is open')
}

/** What keeps any thread of ours from starting, as far as this one can see. */
function obstacleToStart(): string | undefined {
  if (threadFile && !existsSync(threadFile)) {
    return `${fileURLToPath(threadFile)} does not exist. A bundler must leave the package loadline external`
  }
  const opened: number[] = []
  try {
    while (opened.length < descriptorsToStart) opened.push(openSync(process.execPath, 'r'))
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    if (code === 'EMFILE' || code === 'ENFILE')
      return `there are too many open files (${code}). Raise the limit (ulimit -n)`
  } finally {
    for (const descriptor of opened) closeSync(descriptor)
  }
  return undefined
}
