// Bodies inside a chain, and the one table in which a realm keeps them.
import { type Basis, namesIn } from '../files/basis.ts'
import { pathOfKey } from '../files/paths.ts'
import type { EncodedData } from '../protocol/data.ts'
import type { Content } from '../protocol/frames.ts'
import type { MapLayer } from '../protocol/source-text.ts'
import { getOrInsert } from '../system/maps.ts'

/** A result that has been checked. */
export interface Answer {
  readonly key: string
  readonly type: string
  readonly body: LazyBody | undefined
  readonly data: EncodedData
  /** The loader that first gave the key. */
  readonly loader: string
  /** What the key and type rest on. */
  readonly basis: Basis
}

/** Knows how to make one body. */
export interface BodyMaker {
  /** Whether a transform had a part in it, so that it may have source maps and side files. */
  readonly isDerived: boolean
  /** What the content that it made last rests on. */
  readonly bodyBasis: Basis
  /** Makes the content on behalf of the request that began as `origin`. */
  make(origin: number): Promise<Content>
  /** The source maps that lead from the content back to what it was made from. */
  layers(content: Content, origin: number): Promise<MapLayer[]>
  /** As `LazyBody.forget`, for whatever the content was made from. */
  forget(origin: number | null): void
}

/** Made on first use, and then kept. A failure is not kept. */
export class LazyBody {
  maker: BodyMaker
  /** Present once it has been made. */
  content: Content | undefined
  #madeFor = 0
  #making: Promise<Content> | undefined

  constructor(maker: BodyMaker) {
    this.maker = maker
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
    return this.maker.layers(await this.read(origin), origin)
  }

  /**
   * A request that failed may have failed on content that was made for it, and the next try must see the file as it is
   * then. Content made for another request stands. With `null`, it goes whoever it was made for.
   */
  forget(origin: number | null): void {
    if (origin !== null && this.isStarted && origin !== this.#madeFor) return
    this.content = this.#making = undefined
    this.maker.forget(origin)
  }

  #make(origin: number): Promise<Content> {
    // If it is forgotten meanwhile, those who wait get the content, and nobody else.
    const making: Promise<Content> = this.maker.make(origin).then(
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
 * Where a body is kept. One key can have several: one for each stage or link that it passes, a second type where a
 * loader compiles a file for one importer only, and a second route where packages share a loader.
 */
export interface Shelf {
  readonly keeper: object
  readonly key: string
  readonly type: string
  readonly route: number
}

/** A shelf that is filled for a call of this scope. */
export interface ScopedShelf extends Shelf {
  readonly scope: string
}

interface Slot extends Shelf {
  body: LazyBody
}

/** One body for each shelf, which is what makes a body once however many modules import it. */
export class BodyTable {
  /**
   * Counts invalidations. Work that began before one may hold files as they were, so what it makes is good for its own
   * request and is not kept.
   */
  generation = 0
  readonly #slots = new Map<string, Slot[]>()
  /** By scope, the keys that came into the table for it. */
  readonly #brought = new Map<string, string[]>()

  get(shelf: Shelf): LazyBody | undefined {
    return this.#slotOf(shelf)?.body
  }

  /** `generation` is the one in which the work began. */
  set(shelf: ScopedShelf, body: LazyBody, generation: number): LazyBody {
    if (generation !== this.generation) return body
    const { keeper, key, type, route, scope } = shelf
    if (scope && !this.#slots.has(key)) getOrInsert(this.#brought, scope, () => []).push(key)
    const slot = this.#slotOf(shelf)
    if (slot) slot.body = body
    else this.#slots.set(key, (this.#slots.get(key) ?? []).concat({ keeper, key, type, route, body }))
    return body
  }

  /** The body on this shelf. Until it is read, the newest maker stands: an older one may hold older files. */
  offer(shelf: ScopedShelf, maker: BodyMaker, generation: number): LazyBody {
    const body = generation === this.generation ? this.get(shelf) : undefined
    if (body && !body.isStarted) body.maker = maker
    return body ?? this.set(shelf, new LazyBody(maker), generation)
  }

  /**
   * Drops the bodies of some keys, or of all, and forgets what they were made from. It also drops what a host cannot
   * name, having never had it: bodies still being made and, if files have changed, bodies that rest on those.
   */
  invalidate(keys: readonly string[] | undefined, filesChanged: boolean): void {
    this.generation++
    const named = new Set(keys)
    const files = new Set(filesChanged ? keys?.flatMap((key) => [key, pathOfKey(key)]) : [])
    const isOutdated = ({ body: { isStarted, content, maker } }: Slot): boolean =>
      isStarted && (content === undefined || (files.size > 0 && namesIn(maker.bodyBasis).some((one) => files.has(one))))
    // All are judged before any is forgotten, which changes what the others say.
    const outdated = [...this.#slots].filter(([key, slots]) => !keys || named.has(key) || slots.some(isOutdated))
    for (const [key, slots] of outdated) {
      this.#slots.delete(key)
      for (const { body } of slots) body.forget(null)
    }
  }

  /** Lets go of what only a closed scope needed, and of some other keys. Returns the scope's keys that stay. */
  releaseScope(scope: string, dropped: readonly string[], isKept: (key: string) => boolean): string[] {
    const brought = this.#brought.get(scope) ?? []
    this.#brought.delete(scope)
    for (const key of [...dropped, ...brought.filter((key) => !isKept(key))]) this.#slots.delete(key)
    return brought.filter((key) => this.#slots.has(key))
  }

  /** Lets go of the bodies of keepers that have ended. */
  release(...keepers: object[]): void {
    for (const [key, slots] of this.#slots) {
      this.#slots.set(
        key,
        slots.filter(({ keeper }) => !keepers.includes(keeper)),
      )
    }
  }

  #slotOf({ keeper, key, type, route }: Shelf): Slot | undefined {
    return this.#slots.get(key)?.find((slot) => slot.keeper === keeper && slot.type === type && slot.route === route)
  }
}
