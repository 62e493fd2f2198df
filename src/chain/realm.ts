// The part of a chain that runs in one thread or process, whatever carries its frames.
import { matcherOf } from '../config/filter.ts'
import type { HostFunctions, Loader, LoaderContext } from '../loader/types.ts'
import type { Call } from '../protocol/call.ts'
import { decodeData, type EncodedData, encodeData } from '../protocol/data.ts'
import type { TraceEvent } from '../protocol/events.ts'
import { Certainty, type Frame, Kind, type Send } from '../protocol/frames.ts'
import { type ChainSettings, type Filter, type LoaderPlan, type Placement, Status } from '../protocol/plan.ts'
import type { Activity } from './activity.ts'
import { type Answer, BodyTable } from './body.ts'
import { filtered, matcherByPackage } from './filtered.ts'
import { asOne, type Hop, Replies } from './link.ts'
import { hopOf, type Joining, type Stage, takeOver } from './stage.ts'
import { contextOf } from './starting/node-resolver.ts'
import { startFailure, startLoader } from './starting/start-loader.ts'
import { Tracer } from './tracer.ts'

export type Holder = [loader: string | null, certainty: Certainty]

/** Loaders that stand in a realm's part of the chain and run outside it. */
export interface Outside {
  /** Takes the frames that concern every realm: an invalidation, a release, or a new root. */
  tell(frame: Frame): void
  holderOf?(origin: number): Promise<Holder>
  takeEvents?(): Promise<TraceEvent[]>
  close?(): Promise<void>
  end?(): Promise<void>
}

export interface RealmSetup {
  readonly settings: ChainSettings
  readonly activity: Activity
  readonly toHost: Send
  /** Starts loaders that run somewhere else. If they die while they start, that ends the chain only if they are vital. */
  place(placement: Placement, index: number, isVital: boolean): Promise<Hop>
  die(how: string, cause: unknown): never
}

export class Realm {
  readonly settings: ChainSettings
  readonly activity: Activity
  readonly toHost: Send
  readonly bodies = new BodyTable()
  readonly outside = new Set<Outside>()
  readonly tracer: Tracer | undefined
  /** What every loader here is told, but for its place. */
  readonly context: LoaderContext
  /** The other keys under which this realm's loaders may know some modules. */
  aliasesOf = (_keys: readonly string[]): string[] => []
  readonly #setup: RealmSetup
  readonly #hostReplies: Replies<EncodedData>
  readonly #host: HostFunctions
  readonly #loaders: Loader[] = []
  readonly #stages = new WeakMap<Hop, Stage>()

  constructor(setup: RealmSetup) {
    const { settings, activity } = setup
    this.#setup = setup
    this.settings = settings
    this.activity = activity
    this.toHost = setup.toHost
    this.context = contextOf(settings)
    this.tracer = settings.trace ? new Tracer(activity.names) : undefined
    this.#hostReplies = new Replies(activity)
    const call = async (name: string, args: unknown[]): Promise<unknown> =>
      decodeData(await this.callHost(name, encodeData(args, `host.${name}: arguments`)))
    const traced: typeof call = (name, args) => this.tracer?.callHost(() => call(name, args)) ?? call(name, args)
    const functions = settings.hostFunctions.map((name) => [name, (...args: unknown[]) => traced(name, args)])
    this.#host = Object.freeze(Object.fromEntries(functions))
  }

  /** Starts the loaders that this realm was made for, in order. */
  async startAll(plans: readonly LoaderPlan[]): Promise<Hop[]> {
    const hops: Hop[] = []
    for (const [index, plan] of plans.entries()) {
      const lazy = plan.filter && this.onFirstMatch(plan, index, () => this.#startLate(plan, index))
      const hop = lazy ?? (await this.startVital(plan, index))
      const [last, stage] = [this.#stages.get(hops.at(-1) as Hop), this.#stages.get(hop)]
      // A trace times each loader by its visits.
      if (this.tracer || !last || !stage || !(last.loader as Partial<Joining>)[takeOver]?.(last, stage)) hops.push(hop)
    }
    return hops
  }

  /** The hop for a plan with a filter. */
  onFirstMatch(plan: LoaderPlan, index: number, start: () => Promise<Hop>): Hop {
    const started = this.onDemand(index, start, (call, cause) => startFailure(plan, call, cause))
    return this.#filtered(async (call, parent) => (await started(call))(call, parent), plan.filter as Filter, plan)
  }

  /**
   * Starts something for the first request that needs it. A timeout is pinned on loader number `index` and the requests
   * that wait. If `start` fails, so do they, and the next tries again.
   */
  onDemand<T>(index: number, start: () => Promise<T>, failure: (call: Call, cause: unknown) => Error) {
    let starting: Promise<T> | undefined
    return async (call: Call): Promise<T> => {
      const task = this.activity.begin(index, call.origin, false)
      try {
        starting ??= start()
        return await starting
      } catch (cause) {
        starting = undefined
        throw failure(call, cause)
      } finally {
        this.activity.end(task)
      }
    }
  }

  /** The first user's loader that is needed saves a thread, by taking this realm if that has none. */
  async #startLate(plan: LoaderPlan, index: number): Promise<Hop> {
    if (plan.placement?.kind !== 'thread' || this.activity.hasUsersCode) return this.start(plan, index)
    this.activity.adopt(index)
    const hops: Hop[] = []
    for (const member of plan.placement.loaders) {
      const start = () => this.start(member, index)
      hops.push(member.filter ? this.onFirstMatch(member, index, start) : await start())
    }
    return asOne(hops)
  }

  #filtered(hop: Hop, filter: Filter, { use, base = this.settings.base, isDeclared }: LoaderPlan): Hop {
    const { tracer } = this
    const matcher = isDeclared ? matcherByPackage(filter, base, this.context.packages) : matcherOf(filter, base)
    return filtered(hop, matcher, tracer && ((call) => tracer.skip(use, call)))
  }

  /** Has a loader that is no entry of the chain work on an answer. It starts on first use. */
  finisher(plan: LoaderPlan): (call: Call, answer: Answer) => Promise<Answer> {
    let hop: Promise<Hop> | undefined
    return async (call, answer) => {
      hop ??= this.startVital(plan)
      return (await hop)(call, async () => answer)
    }
  }

  /** `index` is the loader's number in `activity`. A loader that cannot start ends the realm. */
  async startVital(plan: LoaderPlan, index = this.activity.register(plan.use)): Promise<Hop> {
    const { activity } = this
    const task = activity.begin(index, undefined, false)
    try {
      return await this.start(plan, index, true)
    } catch (error) {
      activity.resume(index, !plan.placement)
      return this.#setup.die('failed to start', error)
    } finally {
      activity.end(task)
    }
  }

  /** As `startVital`, but no other request waits for it, and a failure only rejects. */
  async start(plan: LoaderPlan, index: number, isVital = false): Promise<Hop> {
    if (plan.placement) return this.#setup.place(plan.placement, index, isVital)
    const { activity, bodies, tracer } = this
    const start = tracer?.now() ?? 0
    const context = { ...this.context, base: plan.base ?? this.settings.base, place: plan.place ?? plan.use }
    const { parts, Visiting, filter } = await startLoader(plan, this.#host, context)
    const { place } = context
    tracer?.add({ event: 'start', thread: tracer.thread, loader: plan.use, place, start, end: tracer.now() })
    const hopFor = (loader: Loader): Hop => {
      this.#loaders.push(loader)
      if (loader.close) activity.status[Status.HasCloseHook] = 1
      const stage = { name: plan.use, index, loader, activity, bodies, disk: context.disk }
      const hop = hopOf(stage, tracer?.wrap(Visiting, place) ?? Visiting)
      this.#stages.set(hop, stage)
      return hop
    }
    const hop = asOne(
      await Promise.all(parts.map((part) => ('resolve' in part ? hopFor(part) : this.start(part, index)))),
    )
    return filter ? this.#filtered(hop, filter, plan) : hop
  }

  callHost(name: string, args: EncodedData): Promise<EncodedData> {
    return this.#hostReplies.expect((id) => this.toHost([Kind.HostCall, id, name, args]))
  }

  /** Drops the bodies of some keys, or of all, here and in the rest of the chain. */
  invalidate(keys: readonly string[] | undefined, filesChanged: boolean): void {
    const all = keys && [...keys, ...this.aliasesOf(keys)]
    // First, so that the bodies there are gone by the time that they are told to forget their inputs.
    for (const other of this.outside)
      other.tell([Kind.Invalidate, filesChanged ? 1 : 0, JSON.stringify(all) ?? null, 0])
    this.bodies.invalidate(all, filesChanged)
    if (!filesChanged) return
    this.context.disk.forget(keys)
    for (const loader of this.#loaders) loader.invalidate?.()
  }

  /** Lets go of what only a closed scope needed, here and in the rest of the chain. */
  release(scope: string, dropped: readonly string[], isKept: (key: string) => boolean): void {
    const all = [...dropped, ...this.aliasesOf(dropped)]
    const kept = this.bodies.releaseScope(scope, all, isKept)
    for (const other of this.outside) other.tell([Kind.Release, scope, JSON.stringify(all), JSON.stringify(kept), 0])
  }

  /** Takes the frames that are for the realm itself, and returns false for any other. */
  receive(frame: Frame): boolean {
    if (frame[0] === Kind.HostReturn) this.#hostReplies.resolve(frame[1], frame[2])
    else if (frame[0] === Kind.Failure) this.#hostReplies.reject(frame[1], frame[2], '')
    else if (frame[0] === Kind.Invalidate) this.invalidate(frame[2] ? JSON.parse(frame[2]) : undefined, frame[1] === 1)
    else if (frame[0] === Kind.Release) {
      const kept = new Set<string>(JSON.parse(frame[3]))
      this.release(frame[1], JSON.parse(frame[2]), (key) => kept.has(key))
    } else if (frame[0] === Kind.AddRoot) {
      if (this.settings.roots.includes(frame[1])) return true
      this.settings.roots.push(frame[1])
      for (const other of this.outside) other.tell(frame)
    } else return false
    return true
  }

  /** The loader, here or outside, that holds the request that began as `origin`. */
  async holderOf(origin: number): Promise<Holder> {
    const reports = await this.#askOutside((other) => other.holderOf?.(origin))
    const own = this.activity.holderOf(origin)
    // A satellite knows which member of its group holds a request.
    const exact = reports.find(([loader, certainty]) => certainty === Certainty.Sure && own[0]?.includes(`${loader}`))
    return reports.find(([, certainty]) => certainty === Certainty.Stuck) ?? exact ?? own
  }

  async takeEvents(): Promise<TraceEvent[]> {
    const others = await this.#askOutside((other) => other.takeEvents?.())
    return [this.tracer?.take() ?? [], ...others].flat()
  }

  /** Runs the loaders' `close` hooks. */
  async close(): Promise<void> {
    for (const loader of this.#loaders) await loader.close?.()
    await this.#askOutside((other) => other.close?.())
  }

  #askOutside<T>(ask: (other: Outside) => Promise<T> | undefined): Promise<T[]> {
    return Promise.all([...this.outside].flatMap((other) => ask(other) ?? []))
  }
}
