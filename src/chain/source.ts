import { pathOfKey } from '../files/paths.ts'
import type { MapLayer } from '../protocol/source-map.ts'

/** A body as its maker gave it, so that one passed on unread is neither decoded nor encoded. */
export type Content = string | Uint8Array

export interface Recipe {
  /** Whether `layers` and `sideFiles` could say more than the content does. */
  readonly isDerived: boolean
  /** Makes the content on behalf of the request that began as `origin`. */
  make(origin: number): Promise<Content>
  /** The source maps that lead from the content back to what it was made from. */
  layers(content: Content, origin: number): Promise<MapLayer[]>
  /** Paths and keys of everything else that the content was made from. */
  sideFiles(): string[]
  /** As `Source.forget`, for whatever the content was made from. */
  forget(origin: number | null): void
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
  #madeFor = 0
  #making: Promise<Content> | undefined

  constructor(recipe: Recipe) {
    this.recipe = recipe
  }

  get isStarted(): boolean {
    return this.content !== undefined || this.#making !== undefined
  }

  /** Takes content that exists already. */
  fill(content: Content, origin: number): this {
    this.content = content
    this.#madeFor = origin
    return this
  }

  read(origin: number): Content | Promise<Content> {
    return this.content ?? this.#making ?? this.#make(origin)
  }

  async layers(origin: number): Promise<MapLayer[]> {
    return this.recipe.layers(await this.read(origin), origin)
  }

  /**
   * A request that failed may have failed on content that was made for it, and the next try must see the file as it is
   * then. Content made for another request stands. With `null`, it goes whoever it was made for.
   */
  forget(origin: number | null): void {
    if (origin !== null && this.isStarted && origin !== this.#madeFor) return
    this.content = this.#making = undefined
    this.recipe.forget(origin)
  }

  #make(origin: number): Promise<Content> {
    // If it is forgotten meanwhile, those who wait get the content, and nobody else.
    const making: Promise<Content> = this.recipe.make(origin).then(
      (content) => {
        if (this.#making === making) this.content = content
        return content
      },
      (error) => {
        if (this.#making === making) this.#making = undefined
        throw error
      },
    )
    this.#madeFor = origin
    this.#making = making
    return making
  }
}

/**
 * Keeps apart the bodies that one key can have. It has a second type where a loader passes a file on as it is for one
 * importer and compiles it for another, and a second route where packages share a loader.
 */
export const shelfOf = (type: string, route: number): string => (route === 0 ? type : `${type};${route}`)

/** One source for each key, which is what makes a body once however many modules import it. */
export class SourceTable {
  readonly #byShelf = new Map<string, Map<string, Source>>()

  get(key: string, shelf: string): Source | undefined {
    return this.#byShelf.get(shelf)?.get(key)
  }

  set(key: string, shelf: string, source: Source): void {
    const sources = this.#byShelf.get(shelf)
    if (sources) sources.set(key, source)
    else this.#byShelf.set(shelf, new Map<string, Source>().set(key, source))
  }

  /** The source of this key. Until it is read, the newest recipe stands: an older one may hold older files. */
  offer(key: string, shelf: string, recipe: Recipe): Source {
    let source = this.get(key, shelf)
    if (!source) {
      source = new Source(recipe)
      this.set(key, shelf, source)
    } else if (!source.isStarted) source.recipe = recipe
    return source
  }

  /**
   * As `drop`. If files have changed, it also drops what the host cannot name, having never had it: bodies made from
   * those files, and bodies still being made, whose files are not known yet.
   */
  invalidate(keys: readonly string[], filesChanged: boolean): void {
    const outdated = [...keys]
    const names = new Set(filesChanged ? keys.flatMap((key) => [key, pathOfKey(key)]) : [])
    for (const sources of names.size > 0 ? this.#byShelf.values() : []) {
      for (const [key, { isStarted, content, recipe }] of sources) {
        if (!isStarted) continue
        if (content === undefined || recipe.sideFiles().some((name) => names.has(name))) outdated.push(key)
      }
    }
    this.drop(outdated)
  }

  /** Drops the sources of these keys, and forgets what they were made from. */
  drop(keys: readonly string[]): void {
    for (const sources of this.#byShelf.values()) {
      for (const key of keys) {
        sources.get(key)?.forget(null)
        sources.delete(key)
      }
    }
  }
}

/** One end of a link, which has the sources that crossed it. */
export interface SourceHolder {
  holds(key: string, shelf: string): Source | undefined
}
