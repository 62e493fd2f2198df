// One loader in a chain: it gives the hook its arguments, checks what comes back, and makes the body when asked.
import { attachBasis, type Basis, basisOfError, fact, indirectly, restamped } from '../files/basis.ts'
import type { Disk } from '../files/disk.ts'
import { pathOfKey } from '../files/paths.ts'
import type { Loader, LoaderResult, Parent, ParentResult } from '../loader/types.ts'
import { type Call, scopeOf, toCall } from '../protocol/call.ts'
import { decodeData } from '../protocol/data.ts'
import type { Content } from '../protocol/frames.ts'
import type { ModuleRequest } from '../protocol/messages.ts'
import type { Filter, LoaderPlan } from '../protocol/plan.ts'
import { type MapLayer, sourceMapUrl, textOf } from '../protocol/source-text.ts'
import type { Activity } from './activity.ts'
import { type Answer, type BodyMaker, type BodyTable, LazyBody } from './body.ts'
import type { Hop, Link } from './link.ts'
import {
  checkBasis,
  checkData,
  checkKey,
  checkReadable,
  checkType,
  contentOf,
  type Made,
  ParentBody,
  readBody,
  toLoaderError,
} from './result.ts'

/** What a loader's factory comes to. */
export interface Parts {
  /** In request order. A plan stands for a shipped loader that it needs between its own. */
  readonly parts: readonly (Loader | LoaderPlan)[]
  /** The loader's own. */
  readonly filter: Filter | undefined
}

export interface Stage {
  readonly name: string
  /** Its number in `activity`. */
  readonly index: number
  readonly loader: Loader
  readonly activity: Activity
  readonly bodies: BodyTable
  readonly disk: Disk
}

export const takeOver = Symbol('takeOver')

/** One of our adapters that can do the work of the loader after it, which then has no hop. */
export interface Joining {
  [takeOver](own: Stage, following: Stage): boolean
}

export const hopOf =
  (stage: Stage, Visiting: typeof Visit): Hop =>
  (call, parent) =>
    new Visiting(stage, call, parent).answer()

export type Input = Answer & { body: LazyBody }

/**
 * One request's stay with one loader, which lasts for as long as the body that it returned is kept. The disk cache and
 * the tracer each wrap it in a subclass.
 */
export class Visit implements BodyMaker {
  bodyBasis: Basis = ''
  /** What the hook returned. */
  key = ''
  type = ''
  ownBody: unknown
  /** What its body function last gave. */
  made: Omit<Made, 'content'> | undefined
  parentRequests = 0
  readonly stage: Stage
  readonly call: Call
  readonly #parent: Link
  /** What the loader got from its parent. */
  #answers: Answer[] | undefined
  /** What the parent's failures rest on. The loader may have gone on to something else. */
  #basisOfFailures: Basis = ''
  #hasRead = false

  constructor(stage: Stage, call: Call, parent: Link) {
    this.stage = stage
    this.call = call
    this.#parent = parent
  }

  /** The parent's answers that have a body. */
  get inputs(): Input[] {
    return this.#answers?.filter((answer): answer is Input => answer.body !== undefined) ?? []
  }

  get isDerived(): boolean {
    const { made } = this
    return this.#answers?.some(({ body }) => body) === true || (made?.map ?? made?.files ?? made?.cache) !== undefined
  }

  get origin(): number {
    return this.call.origin
  }

  async answer(): Promise<Answer> {
    const { activity, index, bodies } = this.stage
    const { generation } = bodies
    const task = activity.begin(index, this.origin, false)
    try {
      const returned = this.#callHook()
      return this.#accept(isThenable(returned) ? await returned : returned, generation)
    } catch (thrown) {
      throw this.#fail(thrown, this.origin)
    } finally {
      activity.end(task)
    }
  }

  async askParent(request: ModuleRequest): Promise<ParentResult> {
    this.parentRequests++
    try {
      const answer = await this.#parent(toCall(request, this.call))
      if (this.#answers) this.#answers.push(answer)
      else this.#answers = [answer]
      const { key, type, body, data, loader } = answer
      return { key, type, body: body && new ParentBody(body, this), data: data ? decodeData(data) : undefined, loader }
    } catch (error) {
      this.#basisOfFailures += basisOfError(error)
      throw error
    } finally {
      this.stage.activity.resume(this.stage.index)
    }
  }

  /** Reads one of the parent's bodies for the loader. */
  read(body: LazyBody): Content | Promise<Content> {
    this.#hasRead = true
    return body.read(this.origin)
  }

  async make(origin: number): Promise<Content> {
    const { activity, index } = this.stage
    const task = activity.begin(index, origin, true)
    try {
      const made = await this.callBody(origin)
      this.made = { map: made.map, files: made.files, basis: made.basis, cache: made.cache }
      this.bodyBasis = this.#basisOfBody()
      return made.content
    } catch (thrown) {
      // Other guests may be waiting for this body, and must not learn who asked first.
      throw this.#fail(thrown, origin, this.call.scope ? { specifier: this.key, referrer: null } : this.call)
    } finally {
      activity.end(task)
    }
  }

  callBody(origin: number): Promise<Made> {
    const { activity } = this.stage
    const previous = activity.mark(origin)
    const reading = readBody(this.ownBody)
    activity.mark(previous)
    return reading
  }

  async layers(content: Content, origin: number): Promise<MapLayer[]> {
    const read = this.#readInputs()
    const input = (read.find(({ key }) => key === this.key) ?? (read.length === 1 ? read[0] : undefined))?.body
    const earlier = (await input?.layers(origin)) ?? []
    const map = typeof this.made?.map === 'function' ? await this.made.map() : this.made?.map
    if (Array.isArray(map)) return [...(map as MapLayer[]), ...earlier]
    if (map) return [{ json: typeof map === 'string' ? map : JSON.stringify(map) }, ...earlier]
    const url = sourceMapUrl(textOf(content))
    // A transform may have left its input's comment in place.
    const isOwn = url !== undefined && !earlier.some((layer) => 'url' in layer && layer.url === url)
    return isOwn ? [{ url }, ...earlier] : earlier
  }

  forget(origin: number | null): void {
    for (const { body } of this.inputs) body.forget(origin)
  }

  #callHook(): LoaderResult | Promise<LoaderResult> {
    const { activity, loader } = this.stage
    const { referrer, specifier, kind, attributes, platform, data, origin, scope } = this.call
    const request = { referrer, specifier, kind, attributes, platform, data: data ? decodeData(data) : undefined }
    if (scope) Object.assign(request, { scope: scopeOf(scope) })
    const parent: Parent = { resolve: (next) => this.askParent(next) }
    const previous = activity.mark(origin)
    try {
      return loader.resolve(request, parent)
    } finally {
      activity.mark(previous)
    }
  }

  #accept(result: LoaderResult, generation: number): Answer {
    const key = checkKey(result)
    const type = checkType(result)
    let loader = this.stage.name
    let basis = checkBasis(result) + this.#basisOfFailures
    for (const answer of this.#answers ?? none) {
      if (answer.key === key) loader = answer.loader
      // A hook that reads a body may choose the type by what is in it.
      basis += answer.basis + (this.#hasRead ? (answer.body?.maker.bodyBasis ?? '') : '')
    }
    this.key = key
    this.type = type
    return { key, type, data: checkData(result), body: this.#bodyOf(result, generation), loader, basis }
  }

  #bodyOf({ body: returned, basis = '' }: LoaderResult, generation: number): LazyBody | undefined {
    if (returned === undefined) return undefined
    const passedOn = ParentBody.passedOn(returned)
    if (passedOn) return passedOn
    const content = contentOf(returned)
    this.ownBody = content ?? returned
    if (content !== undefined) {
      this.bodyBasis = this.#basisOfBody() + basis
      return new LazyBody(this).fill(content, this.origin)
    }
    checkReadable(returned)
    const { stage, key, type } = this
    return stage.bodies.offer(
      { keeper: stage, key, type, route: this.call.route, scope: this.call.scope },
      this,
      generation,
    )
  }

  #basisOfBody(): Basis {
    const { key } = this
    if (!this.#answers && !this.made && !key.startsWith('file:')) return this.#basisOfFailures
    const { files = [], basis = '' } = this.made ?? {}
    const read = this.#readInputs()
    // A loader that got nothing of a file from its parent, or from the disk that we see, has read it by itself.
    const ownFile = basis || read.some((input) => input.key === key) ? undefined : pathOfKey(key)
    let all = this.stage.disk.basisOf(ownFile ? [ownFile, ...files] : files) + basis
    let way = this.#basisOfFailures
    for (const input of read) all += (input.key === key ? '' : fact(input.key)) + input.body.maker.bodyBasis
    for (const answer of this.#answers ?? none) if (answer.key !== key) way += answer.basis
    if (way) all += indirectly(way)
    // Inputs that share inputs would double it at each level.
    return read.length > 1 ? restamped(all) : all
  }

  #readInputs(): Input[] {
    // An invalidation may have taken the content since, but not what that rested on.
    return this.inputs.filter(({ body }) => body.content !== undefined || body.maker.bodyBasis !== '')
  }

  #fail(thrown: unknown, origin: number, request: Pick<Call, 'specifier' | 'referrer'> = this.call): Error {
    let basis = basisOfError(thrown) + this.#basisOfFailures
    for (const answer of this.#answers ?? none) basis += answer.basis + (answer.body?.maker.bodyBasis ?? '')
    this.forget(origin)
    // The hook may have run, and read, for another request than the one that now wants the body.
    if (origin !== this.origin) this.forget(this.origin)
    return attachBasis(toLoaderError(thrown, this.stage.name, request), restamped(basis))
  }
}

const none: readonly Answer[] = []

function isThenable(value: unknown): value is Promise<LoaderResult> {
  return typeof (value as Promise<unknown> | undefined)?.then === 'function'
}
