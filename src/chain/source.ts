import type { MapLayer } from '../protocol/source-map.ts'

/** A body as its maker gave it, so that one passed on unread is neither decoded nor encoded. */
export type Content = string | Uint8Array

export interface Recipe {
  /** Whether `layers` could say more than a comment in the content does. */
  readonly isDerived: boolean
  /** Makes the content on behalf of the request that began as `origin`. */
  make(origin: string): Promise<Content>
  /** The source maps that lead from the content back to what it was made from. */
  layers(content: Content, origin: string): Promise<MapLayer[]>
  /** Forgets whatever the content was made from. */
  forget(): void
}

const decoder = new TextDecoder()

export function textOf(content: Content): string {
  return typeof content === 'string' ? content.replace(/^\ufeff/, '') : decoder.decode(content)
}

/** A body inside a chain: made on first use, and then kept. A failure is not kept. */
export class Source {
  recipe: Recipe
  /** Present once it has been made. */
  content: Content | undefined
  #making: Promise<Content> | undefined

  constructor(recipe: Recipe, content?: Content) {
    this.recipe = recipe
    this.content = content
  }

  get isStarted(): boolean {
    return this.content !== undefined || this.#making !== undefined
  }

  read(origin: string): Content | Promise<Content> {
    if (this.content !== undefined) return this.content
    this.#making ??= this.#make(origin)
    return this.#making
  }

  async layers(origin: string): Promise<MapLayer[]> {
    return this.recipe.layers(await this.read(origin), origin)
  }

  /** A request that failed may have failed on this content. The next try must see the file as it is then. */
  forget(): void {
    this.content = undefined
    this.recipe.forget()
  }

  async #make(origin: string): Promise<Content> {
    try {
      this.content = await this.recipe.make(origin)
      return this.content
    } finally {
      this.#making = undefined
    }
  }
}

/** One source for each key, which is what makes a body once however many modules import it. */
export class SourceTable {
  /** A key has a second type where a loader passes a file on as it is for one importer and compiles it for another. */
  readonly #byType = new Map<string, Map<string, Source>>()

  get(key: string, type: string): Source | undefined {
    return this.#byType.get(type)?.get(key)
  }

  set(key: string, type: string, source: Source): void {
    const sources = this.#byType.get(type)
    if (sources) sources.set(key, source)
    else this.#byType.set(type, new Map<string, Source>().set(key, source))
  }

  /** The source of this key. Until it is read, the newest recipe stands: an older one may hold older files. */
  offer(key: string, type: string, recipe: Recipe): Source {
    let source = this.get(key, type)
    if (!source) {
      source = new Source(recipe)
      this.set(key, type, source)
    } else if (!source.isStarted) source.recipe = recipe
    return source
  }
}
