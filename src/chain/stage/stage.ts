import type { Loader, LoaderResult } from '../../loader/types.ts'
import type { Call } from '../../protocol/call.ts'
import type { Answer, Hop, Resolver } from '../links/link.ts'
import type { Activity } from '../realm/activity.ts'
import type { Tracer } from '../realm/tracer.ts'
import { Source, SourceTable, shelfOf } from '../source.ts'
import type { BodyCache } from './made.ts'
import { ParentBody } from './parent-body.ts'
import { checkData, checkKey, checkReadable, checkType, contentOf } from './result.ts'
import { Visit } from './visit.ts'

export interface StageSetup {
  readonly name: string
  /** Its place among the loaders of its thread. */
  readonly index: number
  readonly loader: Loader
  forget(): void
  readonly activity: Activity
  readonly cache: BodyCache | undefined
  readonly tracer: Tracer | undefined
}

/** One loader in a chain. It gives the hook its arguments and checks what comes back. */
export class Stage implements Hop {
  readonly #setup: StageSetup
  readonly #sources = new SourceTable()

  constructor(setup: StageSetup) {
    this.#setup = setup
  }

  invalidate(keys: readonly string[], filesChanged: boolean): void {
    this.#sources.invalidate(keys, filesChanged)
    if (filesChanged) this.#setup.forget()
    if (filesChanged) this.#setup.loader.invalidate?.()
  }

  async resolve(call: Call, parent: Resolver): Promise<Answer> {
    const { activity, index } = this.#setup
    const visit = new Visit(this.#setup, call, parent)
    const task = activity.begin(index, call.origin, false)
    try {
      const returned = visit.callHook()
      const result = isThenable(returned) ? await returned : returned
      const key = checkKey(result)
      const type = checkType(result)
      const loader = visit.loaderOf(key)
      const answer = {
        key,
        type,
        loader,
        data: checkData(result),
        source: this.#sourceOf(result.body, key, type, visit),
      }
      visit.span?.endHook(call, visit.parentRequests, {
        answer,
        body: visit.body !== undefined ? 'own' : answer.source ? 'passed' : 'none',
      })
      return answer
    } catch (thrown) {
      const error = visit.fail(thrown, call.origin)
      visit.span?.endHook(call, visit.parentRequests, { error })
      throw error
    } finally {
      activity.end(task)
    }
  }

  #sourceOf(body: unknown, key: string, type: string, visit: Visit): Source | undefined {
    if (body === undefined) return undefined
    const passedOn = ParentBody.sourceOf(body)
    if (passedOn) return passedOn
    const content = contentOf(body)
    visit.key = key
    visit.type = type
    visit.body = content ?? body
    if (content !== undefined) return new Source(visit).fill(content, visit.origin)
    checkReadable(body)
    return this.#sources.offer(key, shelfOf(type, visit.route), visit)
  }
}

function isThenable(value: unknown): value is Promise<LoaderResult> {
  return typeof (value as Promise<unknown> | undefined)?.then === 'function'
}
