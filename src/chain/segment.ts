import { Disk } from '../files/disk.ts'
import { Packages } from '../files/packages.ts'
import { Tsconfigs } from '../files/tsconfig.ts'
import type { HostFunctions, Loader, LoaderContext } from '../loader/types.ts'
import { decodeData, type EncodedData, encodeData } from '../protocol/data.ts'
import { type Frame, Kind } from '../protocol/frames.ts'
import type { ChainSettings, LoaderPlan } from '../protocol/plan.ts'
import { Certainty } from '../protocol/status.ts'
import { type Hop, join, type Link } from './links/link.ts'
import { LinkClient, type Send } from './links/link-client.ts'
import type { LinkServer } from './links/link-server.ts'
import { Replies } from './links/replies.ts'
import { PackageRouter } from './packages/router.ts'
import type { Activity } from './realm/activity.ts'
import { Tracer } from './realm/tracer.ts'
import type { Satellite } from './satellites/satellite.ts'
import { Stage } from './stage/stage.ts'
import { startLoader } from './starting/start-loader.ts'

export interface SegmentSetup {
  readonly settings: ChainSettings
  readonly activity: Activity
  readonly toHost: Send
  /** Absent at the top of the chain. */
  readonly toParent: Send | undefined
  die(how: string, cause: unknown): never
}

function newFiles(disk = new Disk()): Pick<LoaderContext, 'disk' | 'packages' | 'tsconfigs'> {
  const packages = new Packages(disk)
  return { disk, packages, tsconfigs: new Tsconfigs(packages) }
}

/** The part of a chain that runs in one realm, whatever carries its frames. */
export class Segment {
  readonly settings: ChainSettings
  readonly activity: Activity
  readonly toHost: Send
  readonly parent: LinkClient | undefined
  /** Loaders that stand in this part of the chain and run outside it. */
  readonly satellites = new Set<Satellite>()
  readonly tracer: Tracer | undefined
  readonly files = newFiles()
  /** Present once the loaders have started. */
  server: LinkServer | undefined
  readonly #die: SegmentSetup['die']
  readonly #hostReplies: Replies<EncodedData>
  readonly #host: HostFunctions
  readonly #loaders: Loader[] = []
  /** Requests that came before the loaders had started. */
  readonly #early: Frame[] = []

  constructor({ settings, activity, toHost, toParent, die }: SegmentSetup) {
    this.settings = settings
    this.activity = activity
    this.toHost = toHost
    this.parent = toParent && new LinkClient(toParent, activity)
    this.#die = die
    this.tracer = settings.trace ? new Tracer(activity.loaders) : undefined
    this.#hostReplies = new Replies(activity)
    const call = async (name: string, args: unknown[]): Promise<unknown> =>
      decodeData(await this.callHost(name, encodeData(args, `host.${name}: arguments`)))
    const functions = settings.hostFunctions.map((name) => [name, (...args: unknown[]) => call(name, args)])
    this.#host = Object.freeze(Object.fromEntries(functions))
  }

  /** Starts the loaders, and then answers requests with the server that `serve` makes for their chain. */
  async start(plans: readonly LoaderPlan[], serve: (chain: Link) => LinkServer): Promise<void> {
    const hops: Hop[] = []
    for (const [index, plan] of plans.entries()) hops.push(await this.startHop(plan, index))
    if (!this.parent && this.settings.packageLoaders) hops.push(new PackageRouter(hops.pop() as Hop, this))
    // So that a loader that cannot start fails every request, and not only those that happen to reach it.
    await this.parent?.ready
    this.server = serve(join(hops, this.parent))
    for (const frame of this.#early.splice(0)) this.server.receive(frame)
  }

  /** `index` is the loader's number in `activity`. A loader that cannot start ends the realm. */
  async startHop(plan: LoaderPlan, index = this.activity.register(plan.use)): Promise<Hop> {
    const { activity } = this
    const task = activity.begin(index, undefined, false)
    try {
      return await this.tryHop(plan, index, true)
    } catch (error) {
      activity.resume(index, !plan.placement)
      return this.#die('failed to start', error)
    } finally {
      activity.end(task)
    }
  }

  /** As `startHop`, but no other request waits for it, and a failure only rejects. */
  async tryHop(plan: LoaderPlan, index: number, isVital = false): Promise<Hop> {
    const { activity } = this
    if (plan.placement) return await (await import('./satellites/place.ts')).place(plan.placement, index, this, isVital)
    const { tracer } = this
    const start = tracer?.now() ?? 0
    const context: LoaderContext = {
      ...this.settings,
      ...this.files,
      base: plan.base ?? this.settings.base,
      place: plan.place ?? plan.use,
    }
    const { loader, cache } = await startLoader(plan, this.#host, context)
    tracer?.add({ event: 'start', thread: tracer.thread, loader: plan.use, start, end: tracer.now() })
    this.#loaders.push(loader)
    if (loader.close) this.toHost([Kind.Closable])
    return new Stage({ forget: () => this.files.disk.forget(), loader, cache, name: plan.use, index, activity, tracer })
  }

  callHost(name: string, args: EncodedData): Promise<EncodedData> {
    return this.#hostReplies.expect((id) => this.toHost([Kind.HostCall, id, name, args]))
  }

  readonly fromChild = (frame: Frame): void => {
    if (this.server) this.server.receive(frame)
    else this.#early.push(frame)
  }

  readonly fromParent = (frame: Frame, body: Uint8Array | string | undefined): void => this.parent?.receive(frame, body)

  /** On the first thread, the host is the child too. */
  readonly fromHost = (frame: Frame): void => {
    if (frame[0] === Kind.HostReturn) this.#hostReplies.resolve(frame[1], frame[2])
    else if (frame[0] === Kind.Failure) this.#hostReplies.reject(frame[1], frame[2])
    else if (frame[0] === Kind.Probe) void this.answerProbe(frame[1], frame[2], this.toHost, this.server)
    else if (frame[0] === Kind.Events) void this.#sendEvents()
    else if (frame[0] === Kind.AddRoot) {
      this.settings.roots.push(frame[1])
      for (const satellite of this.satellites) satellite.tell(frame)
    } else this.fromChild(frame)
  }

  /** Runs the loaders' `close` hooks. */
  async close(): Promise<void> {
    for (const loader of this.#loaders) await loader.close?.()
    await Promise.all(Array.from(this.satellites, (satellite) => satellite.closeLoaders()))
  }

  async #sendEvents(): Promise<void> {
    const others = await Promise.all(Array.from(this.satellites, (satellite) => satellite.takeEvents()))
    this.toHost([Kind.Events, JSON.stringify([this.tracer?.take() ?? [], ...others].flat())])
  }

  async answerProbe(id: number, origin: number, reply: Send, server: LinkServer | undefined): Promise<void> {
    const reports = await Promise.all(Array.from(this.satellites, (satellite) => satellite.probe(origin)))
    const own = this.activity.holderOf(origin)
    // A satellite knows which member of its group holds a request.
    const exact = reports.find(([loader, certainty]) => certainty === Certainty.Sure && own[0]?.includes(`${loader}`))
    const holder = reports.find(([, certainty]) => certainty === Certainty.Stuck) ?? exact ?? own
    reply([Kind.Holding, id, ...holder, server?.otherPrefetches(origin) ?? 0])
  }
}
