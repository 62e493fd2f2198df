import { type Call, readFrame, resolveFrame } from '../protocol/call.ts'
import { decodeData } from '../protocol/decode-data.ts'
import { encodeData } from '../protocol/encode-data.ts'
import { Flag, type Frame, Kind, type ResultFrame, splitNames } from '../protocol/frames.ts'
import type { MapLayer } from '../protocol/source-map.ts'
import type { Activity } from './activity.ts'
import type { Answer, Link } from './link.ts'
import { Replies } from './replies.ts'
import { type Content, SourceTable } from './source.ts'

type Reply = [ResultFrame, Uint8Array | undefined]

export type Send = (frame: Frame, body?: Content) => void

/** The rest of the chain, on another thread. A body stays there until it is read, and crosses once. */
export class LinkClient implements Link {
  /** Settles when every loader above has started. */
  readonly ready: Promise<void>
  readonly #send: Send
  readonly #replies: Replies<Reply>
  readonly #sources = new SourceTable()
  readonly #sideFiles = new Map<string, string>()
  #setReady = (): void => {}

  constructor(send: Send, activity: Activity) {
    this.#send = send
    this.#replies = new Replies(activity)
    this.ready = new Promise((resolve) => {
      this.#setReady = resolve
    })
  }

  async resolve(call: Call): Promise<Answer> {
    const [frame, body] = await this.#replies.expect((id) => this.#send(resolveFrame(id, call, 0, 0)))
    const [, , flags, key, type, data] = frame
    if (!(flags & Flag.HasBody)) return { key, type, data, source: undefined }
    const read = (origin: number, part: number): Promise<Reply> =>
      this.#replies.expect((id) => this.#send(readFrame(id, { ...call, origin }, part, key, type)))
    const source = this.#sources.offer(key, type, {
      isDerived: true,
      make: async (origin) => (await read(origin, 0))[1] as Uint8Array,
      layers: async (_content, origin) => decodeData((await read(origin, Flag.Layers))[0][5]) as MapLayer[],
      sideFiles: () => splitNames(this.#sideFiles.get(key) ?? ''),
      forget: (origin) => this.#send([Kind.Forget, key, type, origin]),
    })
    if (body && !source.isStarted) source.fill(body, call.origin)
    return { key, type, data, source }
  }

  invalidate(keys: readonly string[], filesChanged: boolean): void {
    this.#sources.drop(keys)
    for (const key of keys) this.#sideFiles.delete(key)
    this.#send([Kind.Invalidate, filesChanged ? 1 : 0, encodeData(keys), 0])
  }

  receive(frame: Frame, body: Uint8Array | undefined): void {
    if (frame[0] === Kind.Result) this.#replies.resolve(frame[1], [frame, body])
    else if (frame[0] === Kind.Failure) this.#replies.reject(frame[1], frame[2])
    else if (frame[0] === Kind.SideFiles) this.#sideFiles.set(frame[1], frame[2])
    else if (frame[0] === Kind.Ready) this.#setReady()
  }
}
