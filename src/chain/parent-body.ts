import type { Body } from '../loader/types.ts'
import { type Source, textOf } from './source.ts'

/** The `body` that `parent.resolve` hands to a loader. */
export class ParentBody implements Body {
  readonly #source: Source
  readonly #origin: number

  constructor(source: Source, origin: number) {
    this.#source = source
    this.#origin = origin
  }

  static sourceOf(body: unknown): Source | undefined {
    return body instanceof ParentBody ? body.#source : undefined
  }

  async text(): Promise<string> {
    return textOf(await this.#source.read(this.#origin))
  }

  /** A copy, as a Blob gives: the source is shared with every other request for its key. */
  async bytes(): Promise<Uint8Array> {
    const content = await this.#source.read(this.#origin)
    return typeof content === 'string' ? new TextEncoder().encode(content) : new Uint8Array(content)
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer as ArrayBuffer
  }
}
