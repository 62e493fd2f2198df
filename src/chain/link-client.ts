import { type Call, readFrame, resolveFrame } from '../protocol/call.ts'
import { Flag, type Frame, Kind, type ResultFrame } from '../protocol/frames.ts'
import type { Activity } from './activity.ts'
import type { Answer, Link } from './link.ts'
import { Replies } from './replies.ts'
import { type Content, SourceTable } from './source.ts'

export type Send = (frame: Frame, body?: Content) => void

/** The rest of the chain, on another thread. A body stays there until it is read, and crosses once. */
export class LinkClient implements Link {
  /** Settles when every loader above has started. */
  readonly ready: Promise<void>
  readonly #send: Send
  readonly #replies: Replies<ResultFrame | Uint8Array>
  readonly #sources = new SourceTable()
  #setReady = (): void => {}

  constructor(send: Send, activity: Activity) {
    this.#send = send
    this.#replies = new Replies(activity)
    this.ready = new Promise((resolve) => {
      this.#setReady = resolve
    })
  }

  async resolve(call: Call): Promise<Answer> {
    const reply = await this.#replies.expect((id) => this.#send(resolveFrame(id, call, 0, 0)))
    const [, , flags, key, type, data] = reply as ResultFrame
    if (!(flags & Flag.HasBody)) return { key, type, data, source: undefined }
    const source = this.#sources.offer(key, type, {
      make: (origin) =>
        this.#replies.expect((id) => this.#send(readFrame(id, { ...call, origin }, 0, key, type))) as Promise<Content>,
      forget: () => this.#send([Kind.Forget, key, type]),
    })
    return { key, type, data, source }
  }

  receive(frame: Frame, body: Uint8Array | undefined): void {
    if (frame[0] === Kind.Result) this.#replies.resolve(frame[1], body ?? frame)
    else if (frame[0] === Kind.Failure) this.#replies.reject(frame[1], frame[2])
    else if (frame[0] === Kind.Ready) this.#setReady()
  }
}
