// A guest's own memory is limited by its engine, and its modules by its scope. This limits what the host builds for it.
import { checkHost } from '../../protocol/call.ts'
import { type Guard, Tag } from '../../protocol/tagged.ts'
import { heaviestCharacter, jsonWeight } from '../../system/json-weight.ts'
import { limitExceeded } from './errors.ts'

/** Whatever its limit, one call may take no more. V8 ends the process over some larger strings and arrays. */
const largestCall = 512 * 1024 * 1024
/** A message this short is not worth weighing. */
const shortMessage = 256

/** A byte may become three characters, in `href` and in one part, and both are copied twice on the way back. */
const urlByteWeight = 12
const pairWeight = 200
/** V8 parses a pattern into a tree, with all the ranges of each class, and all the sequences of a set of emoji. */
const patternWeights = [
  [/\\p\{(?:RGI|Basic)_/gi, 4 * 1024 * 1024],
  [/\\p\{/gi, 64 * 1024],
  [/\[/g, 48 * 1024],
] as const
const patternCharacterWeight = 200

/** The host's memory for one guest: what waits on the host between calls, and what the call under way needs. */
export class Budget {
  /** The weight of the message that was read last. */
  message = 0
  #held = 0
  readonly #limit: number
  readonly #stop: (reason: Error) => void

  /** `stop` ends the guest, which must not get to catch the error and try again. */
  constructor(limit: number, stop: (reason: Error) => void) {
    this.#limit = limit
    this.#stop = stop
  }

  /** The bytes that a call may take. */
  get room(): number {
    return this.#limit === Infinity ? Infinity : Math.min(this.#limit - this.#held, largestCall)
  }

  /** To be called before work that needs this much for a moment. `purpose` completes "to ...". */
  afford(bytes: number, purpose: string): void {
    if (bytes <= this.room) return
    const error = limitExceeded(
      `The program ran out of memory: its memoryLimit is ${this.#limit} bytes, and the host would need more to ${purpose}`,
    )
    this.#stop(error)
    throw error
  }

  /** As `afford`, for work that copies a text and needs `bytes` for each match of a global pattern in it. */
  affordEach(text: string, pattern: RegExp, bytes: number, purpose: string): void {
    const { room } = this
    if (text.length * (2 + bytes) <= room) return
    let total = 2 * text.length
    for (pattern.lastIndex = 0; total <= room && pattern.test(text); ) total += bytes
    this.afford(total, purpose)
  }

  affordJson(json: string, purpose: string): void {
    if (json.length * heaviestCharacter > this.room) this.afford(jsonWeight(json), purpose)
  }

  /** As `afford`, before one of Node's native parsers gets a guest's text. */
  readonly guard: Guard = (tag, text) => {
    if (tag === Tag.RegExp) {
      this.afford(patternCharacterWeight * text.length, 'parse a regular expression')
      for (const [part, bytes] of patternWeights) this.affordEach(text, part, bytes, 'parse a regular expression')
      return
    }
    this.afford(urlByteWeight * Buffer.byteLength(text), 'parse a URL')
    if (tag === Tag.Url) checkHost(text)
    else this.affordEach(text, /&/g, pairWeight, 'parse a URL')
  }

  /** Parses what the guest has sent. */
  read<T>(json: string): T {
    this.message = json.length <= shortMessage ? 4 * json.length : jsonWeight(json)
    this.afford(this.message, 'copy a value')
    return JSON.parse(json)
  }

  /** Counts bytes until `release` is called. */
  hold(bytes: number, purpose: string): void {
    this.afford(bytes, purpose)
    this.#held += bytes
  }

  release(bytes: number): void {
    this.#held -= bytes
  }
}
