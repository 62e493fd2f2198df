import type { Loader, LoaderResult, Parent, ParentResult } from '../loader/types.ts'
import { type Call, toCall } from '../protocol/call.ts'
import { decodeData } from '../protocol/decode-data.ts'
import type { ModuleRequest } from '../protocol/messages.ts'
import type { Activity } from './activity.ts'
import { toLoaderError } from './failure.ts'
import type { Answer, Link } from './link.ts'
import { ParentBody } from './parent-body.ts'
import { checkData, checkKey, checkReadable, checkType, contentOf, readBody } from './result.ts'
import { type Content, type Recipe, Source, SourceTable } from './source.ts'

export interface StageSetup {
  readonly name: string
  /** Its place among the loaders of its thread. */
  readonly index: number
  readonly loader: Loader
  readonly parent: Link
  readonly activity: Activity
}

/** One loader in a chain. It gives the hook its arguments and checks what comes back. */
export class Stage implements Link {
  readonly #setup: StageSetup
  readonly #sources = new SourceTable()

  constructor(setup: StageSetup) {
    this.#setup = setup
  }

  async resolve(call: Call): Promise<Answer> {
    const { activity, index } = this.#setup
    const visit = new Visit(this.#setup, call)
    const task = activity.begin(index, call.origin, false)
    try {
      const returned = visit.callHook()
      const result = isThenable(returned) ? await returned : returned
      const key = checkKey(result)
      const type = checkType(result)
      return { key, type, data: checkData(result), source: this.#sourceOf(result.body, key, type, visit) }
    } catch (thrown) {
      throw visit.fail(thrown)
    } finally {
      activity.end(task)
    }
  }

  #sourceOf(body: unknown, key: string, type: string, visit: Visit): Source | undefined {
    if (body === undefined) return undefined
    const passedOn = ParentBody.sourceOf(body)
    if (passedOn) return passedOn
    const content = contentOf(body)
    visit.body = content ?? body
    if (content !== undefined) return new Source(visit, content)
    checkReadable(body)
    return this.#sources.offer(key, type, visit)
  }
}

function isThenable(value: unknown): value is Promise<LoaderResult> {
  return typeof (value as Promise<unknown> | undefined)?.then === 'function'
}

/** One request's stay with one loader, which lasts until the body that it returned is made. */
class Visit implements Recipe {
  body: unknown
  readonly #setup: StageSetup
  readonly #call: Call
  /** The bodies that the loader got from its parent. */
  #inputs: Source[] | undefined

  constructor(setup: StageSetup, call: Call) {
    this.#setup = setup
    this.#call = call
  }

  callHook(): LoaderResult | Promise<LoaderResult> {
    const { activity, loader } = this.#setup
    const { referrer, specifier, kind, attributes, data, origin } = this.#call
    const parent: Parent = { resolve: (request) => this.#askParent(request) }
    const previous = activity.mark(origin)
    try {
      return loader.resolve({ referrer, specifier, kind, attributes, data: decodeData(data) }, parent)
    } finally {
      activity.mark(previous)
    }
  }

  async make(origin: string): Promise<Content> {
    const { activity, index } = this.#setup
    const task = activity.begin(index, origin, true)
    try {
      const previous = activity.mark(origin)
      const reading = readBody(this.body, origin)
      activity.mark(previous)
      return await reading
    } catch (thrown) {
      throw this.fail(thrown)
    } finally {
      activity.end(task)
    }
  }

  forget(): void {
    for (const input of this.#inputs ?? []) input.forget()
  }

  fail(thrown: unknown): Error {
    this.forget()
    return toLoaderError(thrown, this.#setup.name, this.#call)
  }

  async #askParent(request: ModuleRequest): Promise<ParentResult> {
    const { activity, index, parent } = this.#setup
    try {
      const { key, type, source, data } = await parent.resolve(toCall(request, this.#call))
      if (source) {
        this.#inputs ??= []
        this.#inputs.push(source)
      }
      return { key, type, body: source && new ParentBody(source, this.#call.origin), data: decodeData(data) }
    } finally {
      activity.resume(index)
    }
  }
}
