import { type Call, readFrame, resolveFrame } from '../../protocol/call.ts'
import { decodeData, encodeData } from '../../protocol/data.ts'
import { Flag, type Frame, Kind, type ResultFrame, splitNames } from '../../protocol/frames.ts'
import type { MapLayer } from '../../protocol/source-map.ts'
import { type Content, type Source, type SourceHolder, SourceTable, shelfOf } from '../source.ts'
import type { Answer, Link } from './link.ts'
import { type CallCounter, Replies } from './replies.ts'

type Reply = [frame: ResultFrame, body: Content | undefined, sideFiles: string]

export type Send = (frame: Frame, body?: Content) => void

/** The rest of the chain, on another thread. A body stays there until it is read, and crosses once. */
export class LinkClient implements Link {
  /** Settles when every loader above has started. */
  readonly ready: Promise<void>
  readonly #send: Send
  readonly #opposite: SourceHolder | undefined
  readonly #replies: Replies<Reply>
  readonly #sources = new SourceTable()
  /** Each is sent just before the body that it belongs to. */
  readonly #sideFiles = new Map<string, string>()
  #setReady = (): void => {}

  /** `opposite` serves the other end's own parent requests, if it is a satellite. */
  constructor(send: Send, counter: CallCounter, opposite?: SourceHolder) {
    this.#opposite = opposite
    this.#send = send
    this.#replies = new Replies(counter)
    this.ready = new Promise((resolve) => {
      this.#setReady = resolve
    })
  }

  async resolve(call: Call): Promise<Answer> {
    const [frame, body, sentAlong] = await this.#replies.expect((id) => this.#send(resolveFrame(id, call, 0, 0)))
    // A server does not name its loaders.
    const [, , flags, key, type, data, loader = 'remote'] = frame
    if (!(flags & Flag.HasBody)) return { key, type, data, loader, source: undefined }
    const shelf = shelfOf(type, call.route)
    if (flags & Flag.PassedOn) return { key, type, data, loader, source: this.#opposite?.holds(key, shelf) }
    const read = (origin: number, part: number): Promise<Reply> =>
      this.#replies.expect((id) => this.#send(readFrame(id, { ...call, origin }, part, key, type)))
    let sideFiles = sentAlong
    const source = this.#sources.offer(key, shelf, {
      isDerived: true,
      async make(origin) {
        const reply = await read(origin, 0)
        sideFiles = reply[2]
        return reply[1] as Content
      },
      layers: async (_content, origin) => decodeData((await read(origin, Flag.Layers))[0][5]) as MapLayer[],
      sideFiles: () => splitNames(sideFiles),
      forget: (origin) => this.#send([Kind.Forget, key, shelf, origin]),
    })
    if (body && !source.isStarted) source.fill(body, call.origin)
    return { key, type, data, loader, source }
  }

  holds(key: string, shelf: string): Source | undefined {
    return this.#sources.get(key, shelf)
  }

  invalidate(keys: readonly string[], filesChanged: boolean): void {
    this.#sources.invalidate(keys, filesChanged)
    this.#send([Kind.Invalidate, filesChanged ? 1 : 0, encodeData(keys), 0])
  }

  receive(frame: Frame, body: Content | undefined): void {
    if (frame[0] === Kind.Result) {
      this.#replies.resolve(frame[1], [frame, body, this.#sideFiles.get(frame[3]) ?? ''])
      this.#sideFiles.delete(frame[3])
    } else if (frame[0] === Kind.Failure) this.#replies.reject(frame[1], frame[2])
    else if (frame[0] === Kind.SideFiles) this.#sideFiles.set(frame[1], frame[2])
    else if (frame[0] === Kind.Ready) this.#setReady()
  }
}
