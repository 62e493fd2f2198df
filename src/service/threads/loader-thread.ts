import { MessageChannel, type MessagePort, type Worker } from 'node:worker_threads'
import type { Endpoint } from 'comlink'
import { Bus } from '../../bridge/bus.ts'
import type { BusEnd, ThreadControl, ThreadPlan } from '../../protocol/plan.ts'
import { newChannelName, type ThreadAddress } from '../../protocol/sharing.ts'
import { Status } from '../../protocol/status.ts'
import { within } from '../../system/clock.ts'
import { startThread } from './start-thread.ts'

/** A preload that registers loadline would start a service on each loader thread, without end. */
const hasPreload = /(^|[\s"])(--import|--require|-r|--(experimental.)?loader)\b/

const retireMilliseconds = 500

export type ThreadSetup = Omit<ThreadPlan, 'status' | 'control'>

/** What a host needs of a loader thread, whoever started it. */
export type CrewThread = Pick<LoaderThread, keyof LoaderThread>

/** The host's hold on one loader thread. Everything but `close` works while the host's event loop stands still. */
export class LoaderThread {
  readonly bus: Bus
  readonly address: ThreadAddress
  /** Whether the thread knows of this host. */
  readonly isSeated: boolean = true
  /** What Node said of the thread's end, if the host's event loop has turned since. */
  error: unknown
  hasCloseHook = false
  hasProcess = false
  readonly #worker: Worker
  readonly #port: MessagePort
  readonly #status: Int32Array

  constructor(setup: ThreadSetup, hostEnd: BusEnd, onExit: () => void) {
    const { port1, port2 } = new MessageChannel()
    const status = new SharedArrayBuffer(Status.Length * Int32Array.BYTES_PER_ELEMENT)
    this.#worker = startThread({
      workerData: { ...setup, status, control: port2 } satisfies ThreadPlan,
      transferList: [port2],
      execArgv: [],
      env: hasPreload.test(process.env.NODE_OPTIONS ?? '') ? { ...process.env, NODE_OPTIONS: '' } : undefined,
      // The thread writes to the file descriptors itself, so Node need not set up pipes to the host's streams.
      stdout: true,
      stderr: true,
      resourceLimits: { maxOldGenerationSizeMb: setup.settings.heapMegabytes },
    })
    this.#worker.once('exit', onExit).on('error', (error) => {
      this.error = error
    })
    this.#worker.unref()
    this.#port = port1
    this.#status = new Int32Array(status)
    this.address = { lobby: newChannelName(), bell: setup.bell, status, loaders: setup.loaders.map(({ use }) => use) }
    this.bus = new Bus(hostEnd)
  }

  /** The loader that last had control. */
  get loader(): string {
    return this.address.loaders[this.status(Status.Loader)] as string
  }

  status(word: Status): number {
    return Atomics.load(this.#status, word)
  }

  /**
   * A thread that runs out of memory runs no more code, and its `exit` event cannot reach a blocked host.
   * But `postMessage` returns whether the port at the other end still exists.
   */
  isAlive(): boolean {
    return (this.#port.postMessage(null) as unknown) === true
  }

  /** Has the thread let other hosts in. */
  openLobby(): void {
    this.#port.postMessage(this.address.lobby)
  }

  closeLoaders(): Promise<void> {
    return this.#control('close')
  }

  async terminate(): Promise<void> {
    // A child would die with the thread anyway, but nobody would collect its exit status.
    if (this.hasProcess) await within(retireMilliseconds, this.#control('retire'))
    this.#port.close()
    await this.#worker.terminate()
  }

  async #control(method: keyof ThreadControl): Promise<void> {
    const { wrap } = require('comlink') as typeof import('comlink')
    const { port1, port2 } = new MessageChannel()
    // comlink's calls never settle once the other end is gone.
    const gone = new Promise<void>((resolve) => port1.once('close', resolve))
    this.#port.postMessage(port2, [port2])
    await Promise.race([wrap<ThreadControl>(port1 as unknown as Endpoint)[method](), gone]).finally(() => port1.close())
  }
}
