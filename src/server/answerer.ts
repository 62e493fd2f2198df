import { nodeConditions } from '../config/environment.ts'
import { fact, sideFilesIn } from '../files/basis.ts'
import { askOf, type Call, toCall } from '../protocol/call.ts'
import { decodeData, encodeThrown } from '../protocol/data.ts'
import { changedKeyError, LoaderError } from '../protocol/errors.ts'
import { Flag, type Frame, Kind, type ReadFrame, type ResolveFrame } from '../protocol/frames.ts'
import { configure } from '../service/options.ts'
import type { ServiceOptions } from '../service/types.ts'
import { type Lane, Lanes } from './lanes.ts'

export type Question = ResolveFrame | ReadFrame
export type Reply = (frame: Frame, body?: Uint8Array) => void

/** Answers each frame from that frame alone. */
export class Answerer {
  readonly #root: string
  readonly timeout: number
  readonly #options: ServiceOptions
  readonly #budget: number
  readonly #chains = new Map<string, Lanes>()

  constructor(options: ServiceOptions, budget: number) {
    const { settings } = configure(options)
    this.#root = settings.base
    this.timeout = settings.timeout
    this.#options = options
    this.#budget = budget
  }

  /** Starts the chain that most clients need. */
  warm(): void {
    this.#chainFor(false, true).warm()
  }

  /** Replies once, with a result or a failure. */
  async answer(frame: Question, finish: boolean, notBefore: number, reply: Reply): Promise<void> {
    try {
      const { referrer, specifier, kind, attributes, platform, data } = askOf(frame).call
      // Made anew, so that it is checked and has no route. The `node` platform would lift the confinement.
      const call = toCall({ referrer, specifier, kind, attributes, data: decodeData(data), platform: 'sandbox' })
      await this.#chainFor(platform === 'node', finish).use(call, (lane) =>
        answerIn(lane, frame, call, notBefore, reply),
      )
    } catch (thrown) {
      const error =
        thrown instanceof LoaderError ? thrown : new LoaderError(String(thrown), { code: 'ERR_LOADER_FAILED' })
      reply([Kind.Failure, frame[1], encodeThrown(error), ''])
    }
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#chains.values(), (lanes) => lanes.close()))
  }

  #chainFor(isNode: boolean, finish: boolean): Lanes {
    const name = `${isNode} ${finish}`
    let lanes = this.#chains.get(name)
    if (!lanes) {
      const { loaders = [], conditions = [] } = this.#options
      const configuration = configure({
        ...this.#options,
        root: this.#root,
        loaders: finish ? ['loadline:typescript', ...loaders] : loaders,
        conditions: isNode ? [...nodeConditions(), ...conditions] : conditions,
      })
      configuration.settings.isServed = true
      lanes = new Lanes(configuration, this.#budget)
      this.#chains.set(name, lanes)
    }
    return lanes
  }
}

/** A body too is asked for through the whole chain, so that no client reads what only another could resolve. */
async function answerIn(lane: Lane, question: Question, call: Call, notBefore: number, reply: Reply): Promise<void> {
  const { id, flags: wanted, known } = askOf(question)
  const [frame, body] = await lane.ask(call, known ? Flag.WithBody : 0, notBefore)
  const [, , flags, key, type, data, , , bodyBasis] = frame
  // A server does not name its loaders, and of its disk it tells only the names of side files.
  const send = (sentFlags: number, sentData: typeof data, sideFiles = '', sentBody?: Uint8Array): void =>
    reply([Kind.Result, id, sentFlags, key, type, sentData, 'remote', '', sideFiles, 0], sentBody)
  if (!known) return send(flags & Flag.HasBody, data)
  if (key !== known.key || type !== known.type || !body) throw changedKeyError(call, known.key)
  if (wanted & Flag.Layers) return send(Flag.Layers, (await lane.ask(call, Flag.Layers, notBefore, known))[0][5])
  send(
    Flag.HasBody,
    null,
    sideFilesIn(bodyBasis)
      .map((name) => fact(name))
      .join(''),
    body,
  )
}
