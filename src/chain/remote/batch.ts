import { checkFrame, isText, MessageReader, MessageWriter, messageLimits } from '../../bridge/http-message.ts'
import { checkLength } from '../../protocol/call.ts'
import { decodeData } from '../../protocol/data.ts'
import { LoaderError } from '../../protocol/errors.ts'
import { Flag, type Frame, Kind, type ReadFrame, type ResolveFrame, type ResultFrame } from '../../protocol/frames.ts'
import { limits } from '../../protocol/limits.ts'

/** Why the server gave no answer. */
export interface Trouble {
  readonly code: string
  /** Follows the server's name in a sentence. */
  readonly problem: string
  readonly cause?: unknown
}

export interface Question {
  readonly frame: ResolveFrame | ReadFrame
  /** Set once it has had to be asked again. */
  retries?: { count: number; since: number }
  answer(reply: Frame, body: Uint8Array | undefined): void
  fail(trouble: Trouble): void
}

/** Half of what proxies commonly allow. */
const usualBytes = 512 * 1024

/** The questions of one HTTP request. It passes on each reply as it comes, once it is seen to fit its question. */
export class Batch {
  readonly message: Buffer
  readonly #open = new Map<number, Question>()
  readonly #reader = new MessageReader(limits.bodySize)

  /** Takes as many as fit from the start of `waiting`. */
  constructor(waiting: Question[]) {
    const writer = new MessageWriter()
    const records: Buffer[] = []
    let size = 0
    for (const question of waiting) {
      const record = writer.record(question.frame)
      size += record.length
      if (records.length > 0 && size > usualBytes) break
      this.#open.set(question.frame[1], question)
      if (records.push(record) === messageLimits.batchLength) break
    }
    waiting.splice(0, records.length)
    this.message = Buffer.concat(records)
  }

  takeUnanswered(): Question[] {
    const unanswered = [...this.#open.values()]
    this.#open.clear()
    return unanswered
  }

  /** Throws if the response breaks the protocol. */
  receive(chunk: Buffer): void {
    for (const [fields, body] of this.#reader.read(chunk)) {
      const reply = checkFrame(fields, Kind.Result, Kind.Failure)
      const question = this.#open.get(reply[1])
      expect(question !== undefined, 'a reply matches no request')
      if (reply[0] === Kind.Result) checkResult(question.frame, reply, body)
      else expect(isFailure(decodeData(reply[2])) && reply[3] === '', 'a failure holds no error')
      this.#open.delete(reply[1])
      question.answer(reply, body)
    }
  }
}

function checkResult(
  asked: Question['frame'],
  [, , flags, key, type, data, , basis]: ResultFrame,
  body: unknown,
): void {
  checkLength('key', key)
  checkLength('type', type)
  expect(key !== '' && basis === '' && (flags & ~(Flag.HasBody | Flag.Layers)) === 0, 'a result is malformed')
  const isRead = asked[0] === Kind.Read
  const wantsLayers = isRead && (asked[2] & Flag.Layers) !== 0
  expect(!isRead || (key === asked[9] && type === asked[10]), 'a body has the wrong key or type')
  expect((body !== undefined) === (isRead && !wantsLayers), 'a body is missing, or was not asked for')
  expect(!wantsLayers || isListOf(decodeData(data), isLayer), 'the source maps are malformed')
}

const isFailure = (error: unknown): boolean =>
  error instanceof LoaderError && isText(error.code) && isText(error.message)
const isLayer = (layer: unknown): boolean => isText(Object(layer).url ?? Object(layer).json)
const isListOf = (list: unknown, check: (item: unknown) => boolean): boolean => Array.isArray(list) && list.every(check)

function expect(condition: boolean, problem: string): asserts condition {
  if (!condition) throw new TypeError(problem)
}
