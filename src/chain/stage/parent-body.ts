import type { Body } from '../../loader/types.ts'
import type { MapLayer } from '../../protocol/source-map.ts'
import { type Content, type Source, textOf } from '../source.ts'

interface Reader {
  readonly origin: number
  read(source: Source): Content | Promise<Content>
}

/** The `body` that `parent.resolve` hands to a loader. */
export class ParentBody implements Body {
  readonly #source: Source
  readonly #reader: Reader

  constructor(source: Source, reader: Reader) {
    this.#source = source
    this.#reader = reader
  }

  static sourceOf(body: unknown): Source | undefined {
    return body instanceof ParentBody ? body.#source : undefined
  }

  /** The content as its maker gave it, if `body` is one of these. */
  static contentOf(body: unknown): Content | Promise<Content> | undefined {
    return body instanceof ParentBody ? body.#reader.read(body.#source) : undefined
  }

  async text(): Promise<string> {
    return textOf(await this.#reader.read(this.#source))
  }

  /** A copy, as a Blob gives: the source is shared with every other request for its key. */
  async bytes(): Promise<Uint8Array> {
    const content = await this.#reader.read(this.#source)
    return typeof content === 'string' ? new TextEncoder().encode(content) : new Uint8Array(content)
  }

  sourceMaps(): Promise<MapLayer[]> {
    return this.#source.layers(this.#reader.origin)
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer as ArrayBuffer
  }
}
