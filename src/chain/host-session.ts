// Serves the whole chain to one host: it finishes what leaves the chain, and sends each body once.
import type { Bus } from '../bridge/bus.ts'
import { loaderRan } from '../files/basis.ts'
import { type Ask, askOf, type Call, edgeOf, formOf } from '../protocol/call.ts'
import { describeRequest, LoaderError, quote } from '../protocol/errors.ts'
import {
  type Content,
  Flag,
  type Frame,
  type InvalidateFrame,
  Kind,
  prefetchId,
  type ReleaseFrame,
} from '../protocol/frames.ts'
import { isCompiledType, type ModuleRequest, types, wantsContent } from '../protocol/messages.ts'
import type { Delivered } from '../protocol/plan.ts'
import { NameTable } from '../system/name-table.ts'
import { orNothing } from '../system/or-nothing.ts'
import { declined } from './allowance.ts'
import type { Answer } from './body.ts'
import { failureFrame, find, type Link, type Loaded, layersFrame, type Server, withContent } from './link.ts'
import { edgeWeight, importsIn, Prefetcher, type PrefetchSetup } from './prefetch.ts'

/** A body in a form that its engine loads faster, and the static imports that were found on the way. */
export interface Precompiled {
  readonly bytes: Uint8Array
  /** Absent for a script. */
  readonly imports: ModuleRequest[] | undefined
}

export type NewSession = (host: Bus, delivered: Delivered) => HostSession

/** What goes to the host with an answer. */
export interface Delivery {
  /** Absent unless the host wants the body and lacks it. */
  readonly content: Content | undefined
  readonly compiled: Uint8Array | undefined
  readonly imports: readonly ModuleRequest[]
}

/** What all the sessions of a thread have in common. */
export interface SessionSetup extends PrefetchSetup {
  readonly chain: Link
  /** Makes JavaScript of TypeScript and JSX. */
  compile(call: Call, uncompiled: Answer): Promise<Answer>
  precompile(key: string, type: string, content: Content, onlyIfKept: boolean): Precompiled | undefined
  /** Called when the session has answered all that it was working on. */
  afterAnswer(): void
}

const followed = Flag.WithBody | Flag.Prefetch
const noImports: readonly ModuleRequest[] = []
const forms = [formOf(0), formOf(Flag.Content)]

export class HostSession implements Server {
  readonly prefetcher: Prefetcher
  readonly #setup: SessionSetup
  readonly #host: Bus
  /** By form and key, the bodies that the host has, each with its static imports if those have been looked for. */
  readonly #delivered = new NameTable<readonly ModuleRequest[]>()
  /** The host's count of its invalidations. It ignores what was begun before the last, and asks again. */
  #generation: number
  /** Keys of the bodies sent in this generation, in order. The host says how many of them arrived in time. */
  #sent: string[] = []
  /** How many more came before those, and are known to have arrived. */
  #arrived = 0
  /** Requests in hand, and those of them that the host has made. */
  #open = 0
  #asked = 0

  constructor(setup: SessionSetup, host: Bus, { generation, forms, keys }: Delivered) {
    this.#setup = setup
    this.#host = host
    this.#generation = generation
    for (const [index, key] of keys.entries()) this.#delivered.set(forms[index] ?? null, key, noImports)
    this.prefetcher = new Prefetcher((ask) => this.#answer(ask), setup)
  }

  load = (ask: Ask): Promise<Loaded> =>
    find(ask, this.#setup.chain, this.#setup.realm.bodies, this).then((answer) => {
      const allowance = ask.flags & Flag.WithBody && answer.body && this.prefetcher.allowanceOf(ask.call.scope)
      if (!allowance || this.#isDelivered(ask, answer)) return this.#prepare(ask, answer)
      return allowance[ask.id === prefetchId ? 'prefetch' : 'read'](ask.call, answer, () => this.#prepare(ask, answer))
    })

  receive(frame: Frame): void {
    if (frame[0] === Kind.Invalidate) this.#invalidate(frame)
    else if (frame[0] === Kind.Release) this.#release(frame)
    if (frame[0] !== Kind.Resolve && frame[0] !== Kind.Read) return
    const ask = askOf(frame)
    const ahead =
      frame[0] === Kind.Resolve ? this.prefetcher.claim(ask.call, frame[9]) : this.prefetcher.expect(ask.call)
    ask.call.looksAfresh = !this.prefetcher.isStaticImport(ask.call)
    this.#asked++
    void (ahead ? this.#answerAfter(ahead, ask) : this.#answer(ask))
  }

  /** The one way that anything reaches the host, asked for or not. Gives what it threw, if it failed. */
  async #answer(ask: Ask): Promise<unknown> {
    const generation = this.#generation
    const tableGeneration = this.#setup.realm.bodies.generation
    this.#open++
    try {
      const loaded = await this.load(ask)
      if (ask.flags & Flag.Layers) this.#host.send(await layersFrame(ask, loaded, generation))
      else if (generation === this.#generation && !this.#isTooLate(ask)) this.#finish(ask, loaded, tableGeneration)
      // The host will never hear of this body, and so could never have it dropped.
      else if (loaded.content !== undefined) loaded.answer.body?.forget(ask.call.origin)
      return undefined
    } catch (error) {
      if (ask.id !== prefetchId) this.#host.send(failureFrame(ask.id, error))
      return error
    } finally {
      if (ask.id !== prefetchId) this.#asked--
      // What it has put in the body table came after its scope's release.
      if (this.prefetcher.hasEnded(ask.call.scope)) this.#setup.realm.release(ask.call.scope, [], this.#isKept)
      if (--this.#open === 0 && ask.id !== prefetchId) this.#setup.afterAnswer()
    }
  }

  /** A request for an edge that is being prefetched shares that work. */
  async #answerAfter(prefetch: Promise<unknown>, ask: Ask): Promise<void> {
    const error = await prefetch
    // It may have failed on a body, which a request for the key alone does not need.
    if (error === declined || (error !== undefined && !(ask.flags & Flag.WithBody))) return void this.#answer(ask)
    this.#asked--
    this.#host.send(error === undefined ? [Kind.Covered, ask.id] : failureFrame(ask.id, error))
  }

  #prepare(ask: Ask, answer: Answer): Loaded | Promise<Loaded> {
    if (this.#isOutdated(ask, answer)) answer.body?.forget(null)
    if (!needsCompiling(ask.call, answer)) return this.#readIfNew(ask, answer)
    return this.#setup.compile(ask.call, answer).then((compiled) => this.#readIfNew(ask, compiled))
  }

  /** A file that went to the host as text may have been rewritten by the time it is wanted as a module, or the reverse. */
  #isOutdated(ask: Ask, answer: Answer): boolean {
    const maker = answer.body?.maker
    if (!maker?.bodyBasis || maker.isDerived || this.#isDelivered(ask, answer) || !this.#isKept(answer.key))
      return false
    return this.#setup.realm.context.disk.changed(maker.bodyBasis).length > 0
  }

  #readIfNew(ask: Ask, answer: Answer): Loaded | Promise<Loaded> {
    const { flags, call } = ask
    if (flags & Flag.WithBody) checkFinished(call, answer)
    const isWanted = flags & Flag.WithBody ? !this.#isDelivered(ask, answer) : flags & Flag.Layers
    return isWanted ? withContent(answer, call) : { answer, content: undefined }
  }

  #finish(ask: Ask, loaded: Loaded, tableGeneration: number): void {
    const { flags: wanted, call } = ask
    const { answer } = loaded
    const { key, type, body } = answer
    // Checked again, since another request for the same key may have got here first.
    const content = loaded.content !== undefined && this.#isDelivered(ask, answer) ? undefined : loaded.content
    const isCode = !wantsContent(call.attributes)
    const isFollowed =
      isCode && (wanted & followed) === followed && (type === types.javascript || type === types.commonjs)
    const wantsCompiled = isCode && content !== undefined && wanted & Flag.Compile
    const precompiled = wantsCompiled ? this.#precompile(call, answer, content) : undefined
    const imports =
      isFollowed && content !== undefined ? (precompiled?.imports ?? importsIn(key, type, content)) : noImports
    this.deliver(ask, answer, { content, compiled: precompiled?.bytes, imports })

    // The host may come back for the body, or for its source maps.
    if (body && (content === undefined ? !this.#isDelivered(ask, answer) : body.maker.isDerived)) {
      this.#setup.realm.bodies.set({ keeper: this, key, type, route: 0, scope: call.scope }, body, tableGeneration)
    }
    if (content !== undefined) {
      this.#delivered.set(formOf(formFlag(call)), key, imports)
      this.#sent.push(key)
      this.prefetcher.follow(ask, key, imports)
    } else if (isFollowed && call.scope) {
      // Each scope has answers of its own, also for a body that came for another.
      this.prefetcher.followOnce(ask, key, this.#delivered.get(null, key) ?? noImports)
    }
  }

  protected deliver({ id, flags: wanted, call }: Ask, answer: Answer, { content, compiled }: Delivery): void {
    const { key, type, body, data } = answer
    const { send } = this.#host
    const flags = resultFlags(call, answer)
    const basis = wanted & Flag.WithBasis ? answer.basis : ''
    const hasBasis = body && content !== undefined && (flags & Flag.Derived || wanted & Flag.WithBasis)
    const bodyBasis = hasBasis ? body.maker.bodyBasis : ''
    const generation = this.#generation
    if (compiled) send([Kind.Compiled], compiled)
    if (id === prefetchId) {
      const weight = this.prefetcher.charge(edgeWeight + (content?.length ?? 0) + (compiled?.length ?? 0))
      const edge = [call.referrer as string, edgeOf(call), call.scope] as const
      const told = flags | (wanted & Flag.WithBasis)
      send([Kind.Prefetched, weight, told, key, type, data, '', basis, bodyBasis, generation, ...edge], content)
    } else send([Kind.Result, id, flags, key, type, data, '', basis, bodyBasis, generation], content)
  }

  #isHostWaiting(): boolean {
    return this.#asked > 0 || this.#host.isReady()
  }

  #precompile({ scope }: Call, { key, type }: Answer, content: Content): Precompiled | undefined {
    // A host that waits has the time to compile, and this thread is then the one that holds things up.
    const compile = () => this.#setup.precompile(key, type, content, this.#isHostWaiting())
    const allowance = this.prefetcher.allowanceOf(scope)
    return allowance ? allowance.compile(content.length, compile) : compile()
  }

  #release([, scope, encodedKeys, , bodiesReceived]: ReleaseFrame): void {
    const dropped: string[] = JSON.parse(encodedKeys)
    this.#sent.splice(0, bodiesReceived - this.#arrived)
    this.#arrived = bodiesReceived
    this.#undeliver(dropped)
    this.prefetcher.end(scope)
    this.#setup.realm.release(scope, dropped, this.#isKept)
  }

  readonly #isKept = (key: string): boolean => forms.some((form) => this.#delivered.get(form, key))

  #isTooLate({ id, call }: Ask): boolean {
    return id === prefetchId && this.prefetcher.hasEnded(call.scope)
  }

  #undeliver(keys: readonly string[]): void {
    for (const form of forms) for (const key of keys) this.#delivered.delete(form, key)
  }

  #invalidate([, filesChanged, encodedKeys, bodiesReceived]: InvalidateFrame): void {
    const keys: string[] = [...JSON.parse(encodedKeys as string), ...this.#sent.slice(bodiesReceived - this.#arrived)]
    this.#generation++
    this.#sent = []
    this.#arrived = 0
    this.#undeliver(keys)
    this.prefetcher.reset()
    this.#setup.realm.invalidate(keys, filesChanged === 1)
  }

  /** A host that asks for the body of a known key has the last word on whether it lacks it. */
  #isDelivered({ call, known }: Ask, { key }: Answer): boolean {
    return !known && this.#delivered.get(formOf(formFlag(call)), key) !== undefined
  }
}

const formFlag = ({ attributes }: Call): number => (wantsContent(attributes) ? Flag.Content : 0)

export const resultFlags = (call: Call, { body, basis }: Answer): number =>
  formFlag(call) |
  (basis.includes(loaderRan) ? Flag.ByLoader : 0) |
  (body ? Flag.HasBody : 0) |
  (body?.maker.isDerived ? Flag.Derived : 0)

export const isFinished = (call: Call, answer: Answer): boolean =>
  orNothing(() => checkFinished(call, answer) ?? true) === true

function needsCompiling(call: Call, { type, body }: Answer): boolean {
  return isCompiledType(type) && body !== undefined && !wantsContent(call.attributes)
}

/** Checks that what left the chain is a module of the kind that the importer asked for. */
function checkFinished(call: Call, { key, type, body }: Answer): void {
  if (!body || wantsContent(call.attributes)) return
  // Node has its own answer to such a file: `require` runs it, and a program may have set `require.extensions`.
  if (type === types.unknown && !(call.platform === 'node' && call.kind === 'require')) {
    const advice = "Add a loader for it, or import it with { type: 'text' } or { type: 'bytes' }"
    const message = `No loader turned ${quote(key)} into a module (requested as ${describeRequest(call)}). ${advice}`
    throw new LoaderError(message, { code: 'ERR_UNKNOWN_FILE_EXTENSION' })
  }
  if (call.attributes.type === 'json' && type !== types.json) {
    const message = `${describeRequest(call)} was imported with { type: 'json' }, but ${quote(key)} is ${type}`
    throw new LoaderError(message, { code: 'ERR_IMPORT_ATTRIBUTE_TYPE_INCOMPATIBLE' })
  }
}
