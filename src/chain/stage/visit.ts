import { namesIn } from '../../files/basis.ts'
import type { LoaderResult, Parent, ParentResult, SourceMapValue } from '../../loader/types.ts'
import { type Call, toCall } from '../../protocol/call.ts'
import { decodeData } from '../../protocol/data.ts'
import type { ModuleRequest } from '../../protocol/messages.ts'
import { type MapLayer, sourceMapUrl } from '../../protocol/source-map.ts'
import type { Answer, Resolver } from '../links/link.ts'
import { Span } from '../realm/tracer.ts'
import { type Content, type Recipe, type Source, textOf } from '../source.ts'
import { toLoaderError } from './failure.ts'
import type { Made } from './made.ts'
import { ParentBody } from './parent-body.ts'
import { readBody } from './result.ts'
import type { StageSetup } from './stage.ts'

type Input = Answer & { source: Source }

/** One request's stay with one loader, which lasts for as long as the body that it returned is kept. */
export class Visit implements Recipe {
  /** What the hook returned. */
  key = ''
  type = ''
  body: unknown
  parentRequests = 0
  /** When tracing: the hook, and later the body function. */
  span: Span | undefined
  readonly #setup: StageSetup
  readonly #call: Call
  readonly #parent: Resolver
  /** What the loader got from its parent. */
  #answers: Answer[] | undefined
  #map: SourceMapValue | undefined
  #files: readonly string[] | undefined

  constructor(setup: StageSetup, call: Call, parent: Resolver) {
    this.#parent = parent
    this.#setup = setup
    this.#call = call
    this.#beginSpan(call.origin)
  }

  /** The answers that have a body. */
  get #inputs(): Input[] {
    return this.#answers?.filter((answer): answer is Input => answer.source !== undefined) ?? []
  }

  get isDerived(): boolean {
    return this.#answers?.some(({ source }) => source) === true || this.#map !== undefined || this.#files !== undefined
  }

  get origin(): number {
    return this.#call.origin
  }

  get route(): number {
    return this.#call.route
  }

  loaderOf(key: string): string {
    return this.#answers?.findLast((answer) => answer.key === key)?.loader ?? this.#setup.name
  }

  callHook(): LoaderResult | Promise<LoaderResult> {
    const { activity, loader } = this.#setup
    const { referrer, specifier, kind, attributes, platform, data, origin } = this.#call
    const parent: Parent = { resolve: (request) => this.#askParent(request) }
    const previous = activity.mark(origin)
    try {
      return loader.resolve({ referrer, specifier, kind, attributes, platform, data: decodeData(data) }, parent)
    } finally {
      activity.mark(previous)
    }
  }

  async make(origin: number): Promise<Content> {
    const { activity, index, cache } = this.#setup
    const task = activity.begin(index, origin, true)
    const span = this.#beginSpan(origin)
    try {
      const made = await (cache ? this.#makeCached(origin) : this.#callBody(origin))
      this.#map = made.map
      this.#files = made.basis && made.map ? [...(made.files ?? []), ...namesIn(made.basis)] : made.files
      span?.endBody(this.key, this.type, made)
      return made.content
    } catch (thrown) {
      const error = this.fail(thrown, origin)
      span?.endBody(this.key, this.type, { error })
      throw error
    } finally {
      activity.end(task)
    }
  }

  async layers(content: Content, origin: number): Promise<MapLayer[]> {
    const read = this.#readInputs()
    const input = (read.find(({ key }) => key === this.key) ?? (read.length === 1 ? read[0] : undefined))?.source
    const earlier = (await input?.layers(origin)) ?? []
    const map = typeof this.#map === 'function' ? await this.#map() : this.#map
    if (Array.isArray(map)) return [...(map as MapLayer[]), ...earlier]
    if (map) return [{ json: typeof map === 'string' ? map : JSON.stringify(map) }, ...earlier]
    const url = sourceMapUrl(textOf(content))
    // A transform may have left its input's comment in place.
    const isOwn = url !== undefined && !earlier.some((layer) => 'url' in layer && layer.url === url)
    return isOwn ? [{ url }, ...earlier] : earlier
  }

  sideFiles(): string[] {
    const ofInputs = this.#readInputs().flatMap(({ key, source }) => [key, ...source.recipe.sideFiles()])
    return [...(this.#files ?? []), ...ofInputs.filter((name) => name !== this.key)]
  }

  forget(origin: number | null): void {
    for (const { source } of this.#inputs) source.forget(origin)
  }

  fail(thrown: unknown, origin: number): Error {
    this.forget(origin)
    // The hook may have run, and read, for another request than the one that now wants the body.
    if (origin !== this.origin) this.forget(this.origin)
    return toLoaderError(thrown, this.#setup.name, this.#call)
  }

  /** Reads one of the parent's bodies for the loader. */
  read(source: Source): Content | Promise<Content> {
    return this.span ? this.span.wait(() => source.read(this.origin)) : source.read(this.origin)
  }

  #beginSpan(origin: number): Span | undefined {
    const { tracer, name } = this.#setup
    this.span = tracer && new Span(tracer, name, origin)
    return this.span
  }

  #readInputs(): Input[] {
    return this.#inputs.filter(({ source }) => source.content !== undefined)
  }

  #callBody(origin: number): Promise<Made> {
    const { activity } = this.#setup
    if (this.span?.cache) this.span.cache = 'miss'
    const previous = activity.mark(origin)
    const reading = readBody(this.body)
    activity.mark(previous)
    return reading
  }

  async #makeCached(origin: number): Promise<Made> {
    const inputs: { key: string; content: Content }[] = []
    for (const { key, source } of this.#inputs) inputs.push({ key, content: await this.read(source) })
    if (this.span) this.span.cache = 'hit'
    // A body function that asks the parent for more has inputs that its identity does not cover.
    const requests = this.parentRequests
    const mayKeep = (): boolean => this.parentRequests === requests && this.#inputs.length === inputs.length
    // A package's virtual key is unique only within that package.
    const referrer = this.route !== 0 && !this.key.startsWith('file:') ? this.#call.referrer : null
    const identity = { key: this.key, type: this.type, platform: this.#call.platform, referrer, inputs }
    return this.#setup.cache?.through(identity, () => this.#callBody(origin), mayKeep) as Promise<Made>
  }

  async #askParent(request: ModuleRequest): Promise<ParentResult> {
    const { activity, index } = this.#setup
    this.parentRequests++
    try {
      const call = toCall(request, this.#call)
      const answer = await (this.span?.wait(() => this.#parent.resolve(call)) ?? this.#parent.resolve(call))
      if (this.#answers) this.#answers.push(answer)
      else this.#answers = [answer]
      const { key, type, source, data, loader } = answer
      return { key, type, body: source && new ParentBody(source, this), data: decodeData(data), loader }
    } finally {
      activity.resume(index)
    }
  }
}
