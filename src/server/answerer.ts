import { type Call, callOf, toCall } from '../protocol/call.ts'
import { decodeData, encodeThrown } from '../protocol/data.ts'
import { changedKeyError, LoaderError } from '../protocol/errors.ts'
import { Flag, type Frame, joinNames, Kind, type ReadFrame, type ResolveFrame } from '../protocol/frames.ts'
import { nodeConditions } from '../service/options/environment.ts'
import { configure } from '../service/options/options.ts'
import type { ServiceOptions } from '../service/types.ts'
import type { Demand, Lane } from './lane.ts'
import { Lanes } from './lanes.ts'

export type Question = ResolveFrame | ReadFrame
export type Reply = (frame: Frame, body?: Uint8Array) => void

/** Answers each frame from that frame alone. */
export class Answerer {
  readonly root: string
  readonly timeout: number
  readonly #options: ServiceOptions
  readonly #budget: number
  readonly #chains = new Map<string, Lanes>()

  constructor(options: ServiceOptions, budget: number) {
    const { settings, timeout } = configure(options)
    this.root = settings.base
    this.timeout = timeout
    this.#options = options
    this.#budget = budget
  }

  /** Starts the chain that most clients need. */
  warm(): void {
    this.#chainFor(false, true).warm()
  }

  /** Replies once, with a result or a failure. */
  async answer(frame: Question, finish: boolean, demand: Demand, reply: Reply): Promise<void> {
    try {
      const { referrer, specifier, kind, attributes, platform, data } = callOf(frame)
      // Made anew, so that it is checked and has no route. The `node` platform would lift the confinement.
      const call = toCall({ referrer, specifier, kind, attributes, data: decodeData(data), platform: 'sandbox' })
      await this.#chainFor(platform === 'node', finish).use(call, (lane) => answerIn(lane, frame, call, demand, reply))
    } catch (thrown) {
      const error =
        thrown instanceof LoaderError ? thrown : new LoaderError(String(thrown), { code: 'ERR_LOADER_FAILED' })
      reply([Kind.Failure, frame[1], encodeThrown(error)])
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
      const options = {
        ...this.#options,
        root: this.root,
        timeout: this.timeout,
        prefetch: false,
        loaders: finish ? ['loadline:typescript', ...loaders] : loaders,
        conditions: isNode ? [...nodeConditions(), ...conditions] : conditions,
      }
      lanes = new Lanes(options, this.#budget)
      this.#chains.set(name, lanes)
    }
    return lanes
  }
}

async function answerIn(lane: Lane, frame: Question, call: Call, demand: Demand, reply: Reply): Promise<void> {
  const [, id, flags] = frame
  const answer = await lane.resolve(call, frame[0] === Kind.Read, demand)
  const { key, type, data, hasBody, body } = answer
  if (frame[0] === Kind.Resolve) return reply([Kind.Result, id, hasBody ? Flag.HasBody : 0, key, type, data])
  if (key !== frame[8] || type !== frame[9] || !body) throw changedKeyError(call, frame[8])
  if (flags & Flag.Layers) return reply([Kind.Result, id, Flag.Layers, key, type, await lane.layers(call, answer)])
  const sideFiles = joinNames(lane.sideFilesOf(key))
  if (sideFiles) reply([Kind.SideFiles, key, sideFiles])
  reply([Kind.Result, id, Flag.HasBody, key, type, null], body)
}
