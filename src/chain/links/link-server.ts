import { type Call, callOf } from '../../protocol/call.ts'
import { decodeData, encodeData, encodeThrown } from '../../protocol/data.ts'
import { changedKeyError } from '../../protocol/errors.ts'
import {
  Flag,
  type Frame,
  type InvalidateFrame,
  joinNames,
  Kind,
  type ReadFrame,
  type ResolveFrame,
} from '../../protocol/frames.ts'
import type { MapLayer } from '../../protocol/source-map.ts'
import { type Content, type Source, type SourceHolder, SourceTable, shelfOf } from '../source.ts'
import type { Answer, Link } from './link.ts'
import type { Send } from './link-client.ts'

const smallBody = 16 * 1024

/** Serves a chain to the thread below. A result's body waits here until it is read. */
export class LinkServer {
  protected readonly chain: Link
  protected readonly send: Send
  readonly #sources = new SourceTable()
  readonly #opposite: SourceHolder | undefined

  /** In a satellite, `opposite` is its link to its parent, which leads to the same thread as this one. */
  constructor(chain: Link, send: Send, opposite?: SourceHolder) {
    this.#opposite = opposite
    this.chain = chain
    this.send = send
  }

  receive(frame: Frame): void {
    if (frame[0] === Kind.Resolve) void this.resolve(frame)
    else if (frame[0] === Kind.Read) {
      const reading = frame[2] & Flag.Layers ? this.#readLayers(frame) : this.read(frame)
      reading.catch((error) => this.fail(frame[1], error))
    } else if (frame[0] === Kind.Forget) this.#sources.get(frame[1], frame[2])?.forget(frame[3])
    else if (frame[0] === Kind.Invalidate) this.invalidate(frame)
  }

  holds(key: string, shelf: string): Source | undefined {
    return this.#sources.get(key, shelf)
  }

  /** How many prefetches are in flight for other edges than this one. */
  otherPrefetches(_origin: number): number {
    return 0
  }

  protected async resolve(frame: ResolveFrame): Promise<void> {
    try {
      const call = callOf(frame)
      const answer = await this.chain.resolve(call)
      const shelf = shelfOf(answer.type, call.route)
      const isPassedOn = answer.source && answer.source === this.#opposite?.holds(answer.key, shelf)
      if (isPassedOn) this.sendResult(frame[1], answer, Flag.PassedOn, shelf)
      else this.sendResult(frame[1], answer, 0, shelf, this.#bodyToSendAlong(answer, shelf))
    } catch (error) {
      this.fail(frame[1], error)
    }
  }

  protected async read(frame: ReadFrame): Promise<void> {
    const [, id, , , , , , , key, type] = frame
    const call = callOf(frame)
    const source = await this.sourceOf(call, key, type)
    const content = await source.read(call.origin)
    this.sendSideFiles({ key, source })
    this.send([Kind.Result, id, Flag.HasBody, key, type, null], content)
  }

  protected invalidate([, filesChanged, keys]: InvalidateFrame): void {
    const dropped = decodeData(keys) as string[]
    this.release(dropped)
    this.chain.invalidate(dropped, filesChanged === 1)
  }

  release(keys: readonly string[]): void {
    this.#sources.drop(keys)
  }

  protected layersOf(_key: string, source: Source, origin: number): Promise<MapLayer[]> {
    return source.layers(origin)
  }

  protected sendSideFiles({ key, source }: Pick<Answer, 'key' | 'source'>): void {
    const names = source?.recipe.isDerived ? joinNames(source.recipe.sideFiles()) : ''
    if (names) this.send([Kind.SideFiles, key, names])
  }

  async #readLayers(frame: ReadFrame): Promise<void> {
    const [, id, , , , , , , key, type] = frame
    const call = callOf(frame)
    const source = await this.sourceOf(call, key, type)
    this.send([Kind.Result, id, Flag.Layers, key, type, encodeData(await this.layersOf(key, source, call.origin))])
  }

  protected keep({ key, type, source }: Answer, shelf = type): void {
    if (source) this.#sources.set(key, shelf, source)
  }

  /** A small body that exists already costs less to send than to be asked for. */
  #bodyToSendAlong({ key, source }: Answer, shelf: string): Content | undefined {
    const content = source?.content
    if (!content || content.length > smallBody || this.#sources.get(key, shelf)) return undefined
    this.sendSideFiles({ key, source })
    return content
  }

  protected sendResult(id: number, answer: Answer, flags: number, shelf?: string, body?: Content): void {
    const { key, type, source, data, loader } = answer
    this.keep(answer, shelf)
    this.send([Kind.Result, id, source ? flags | Flag.HasBody : flags, key, type, data, loader], body)
  }

  protected answer(call: Call): Promise<Answer> {
    return this.chain.resolve(call)
  }

  protected fail(id: number, error: unknown): void {
    this.send([Kind.Failure, id, encodeThrown(error)])
  }

  /** The source of an earlier result. If that result came from before a restart, the chain is asked again. */
  protected async sourceOf(call: Call, key: string, type: string): Promise<Source> {
    const kept = this.#sources.get(key, shelfOf(type, call.route))
    if (kept) return kept
    const answer = await this.answer(call)
    if (answer.key === key && answer.source) return answer.source
    throw changedKeyError(call, key)
  }
}
