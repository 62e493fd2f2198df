// Keeps a loader's bodies from one process to the next. An entry's name covers all that is known before a body is made.
// Its basis is known only afterwards, so the entry holds that, and it is checked on each hit.
import type { Basis } from '../../files/basis.ts'
import { Disk } from '../../files/disk.ts'
import { pathOfKey } from '../../files/paths.ts'
import { type DiskStore, openDiskStore } from '../../files/store.ts'
import type { LoaderContext, SourceMapValue } from '../../loader/types.ts'
import type { Content } from '../../protocol/frames.ts'
import { isShipped, type LoaderPlan } from '../../protocol/plan.ts'
import { digest } from '../../system/hash.ts'
import { splitJsonHead, withJsonHead } from '../../system/json-head.ts'
import { orNothing } from '../../system/or-nothing.ts'
import { textOf } from '../body.ts'
import type { Made } from '../result.ts'
import type { Visit } from '../stage.ts'
import { loaderFiles, loadlineFiles } from './loader-code.ts'

export interface CachedLoader {
  readonly plan: LoaderPlan
  readonly context: LoaderContext
  /** Where its module is. */
  readonly url: string
  /** A time before it was imported, and so before it could read any file. */
  readonly startedAt: number
}

/** What stands before the content in an entry. */
interface Head {
  readonly basis: Basis
  /** The map's JSON, or `true` for one that a function makes. */
  readonly map: string | true | undefined
}

/** What all of a loader's entries have in common. */
interface Maker {
  readonly digest: string
  /** The code that the loader could still import, and that could change before it does. */
  readonly code: readonly string[]
}

/** A body that is about to be made, and the parent's bodies that it is made from. */
interface BodyIdentity {
  readonly key: string
  readonly type: string
  readonly platform: string
  /** Null unless the key alone does not say whose module it is. */
  readonly referrer: string | null
  readonly inputs: readonly { readonly key: string; readonly content: Content }[]
}

/** Visits whose body functions run only if the disk cache lacks their result. */
export function cached(Base: typeof Visit, loader: CachedLoader): typeof Visit {
  const cache = new BodyCache(openDiskStore(loader.context) as DiskStore, loader)
  return class CachedVisit extends Base {
    override async callBody(origin: number): Promise<Made> {
      const { key, type, call } = this
      const inputs: BodyIdentity['inputs'][number][] = []
      for (const input of this.inputs) inputs.push({ key: input.key, content: await this.read(input.body) })
      // A body function that asks the parent for more has inputs that its identity does not cover.
      const requests = this.parentRequests
      const mayKeep = (): boolean => this.parentRequests === requests && this.inputs.length === inputs.length
      // A package's virtual key is unique only within that package.
      const referrer = call.route !== 0 && !key.startsWith('file:') ? call.referrer : null
      const identity = { key, type, platform: call.platform, referrer, inputs }
      return cache.through(identity, () => super.callBody(origin), mayKeep)
    }
  }
}

class BodyCache {
  readonly #store: DiskStore
  readonly #loader: CachedLoader
  /** Not the loaders' own view, which may remember an older disk. */
  readonly #disk = new Disk()
  #maker: Maker | undefined

  constructor(store: DiskStore, loader: CachedLoader) {
    this.#store = store
    this.#loader = loader
  }

  /** The kept body, or else what `make` gives, which is kept if `mayKeep()` is still true by then. */
  async through(identity: BodyIdentity, make: () => Promise<Made>, mayKeep: () => boolean): Promise<Made> {
    // A file that cannot be read, or a map that is not JSON, only means that the body is not cached.
    this.#maker ??= orNothing(() => this.#identifyMaker())
    const maker = this.#maker
    if (!maker) return { ...(await make()), cache: 'miss' }
    const { key, type, platform, referrer } = identity
    const inputs = identity.inputs.map((input) => [input.key, digest(input.content)])
    const name = JSON.stringify(['body', maker.digest, key, type, platform, referrer, inputs])
    const kept = orNothing(() => this.#find(name, make))
    if (kept) return { ...kept, cache: 'hit' }
    const made = await make()
    // The write comes first. It is brief, and a program may exit as soon as it has its last module.
    if (mayKeep()) orNothing(() => this.#keep(name, identity, made, maker))
    return { ...made, cache: 'miss' }
  }

  #identifyMaker(): Maker {
    const { plan, context, url } = this.#loader
    const code = isShipped(plan.use) ? [] : loaderFiles(url, context)
    const digests = [...loadlineFiles(url, context.packages), ...code].map((path) => this.#disk.digestOf(path))
    const { base, conditions, nodeConditions } = context
    // Compilers choose their configuration by these.
    const mode = [process.env.NODE_ENV, process.env.BABEL_ENV]
    const options = plan.options && digest((require('node:v8') as typeof import('node:v8')).serialize(plan.options))
    const settings = [options, base, conditions, nodeConditions, mode, process.version]
    const isManifest = (path: string): boolean => path.endsWith('package.json')
    return {
      digest: digest(JSON.stringify([url, digests, settings])),
      code: code.filter((path) => !isManifest(path) || !this.#isAsAtStart(path)),
    }
  }

  #find(name: string, make: () => Promise<Made>): Made | undefined {
    const entry = this.#store.get(name)
    if (!entry) return undefined
    const [{ basis, map }, bytes] = splitJsonHead<Head>(entry)
    this.#disk.doubt()
    if (this.#disk.changed(basis).length > 0) return undefined
    // A copy, so that the body holds on to nothing else.
    const content = new Uint8Array(bytes)
    return { content, basis, map: map === true ? () => this.#lateMap(name, content, make) : map }
  }

  /** A map that is made only for a stack is kept too, since some libraries read a stack whenever they load. */
  async #lateMap(name: string, content: Content, make: () => Promise<Made>): Promise<string | undefined> {
    const mapName = JSON.stringify(['map', name, digest(content)])
    const kept = this.#store.get(mapName)
    if (kept) return textOf(kept)
    const { map } = await make()
    const json = jsonOf(typeof map === 'function' ? await map() : map)
    if (json) this.#store.set(mapName, Buffer.from(json))
    return json
  }

  #keep(name: string, { key, inputs }: BodyIdentity, { content, basis = '', files, map }: Made, maker: Maker): void {
    const disk = this.#disk
    const readByLoader = [...(files ?? []), ...(inputs.length === 0 && !basis ? [pathOfKey(key) ?? []].flat() : [])]
    disk.forget()
    const lasting = disk.byContent(basis + disk.basisOf(readByLoader))
    // The loader may have seen something else than is there now.
    if (lasting === undefined || ![...readByLoader, ...maker.code].every((path) => this.#isAsAtStart(path))) return
    const head: Head = { basis: lasting, map: typeof map === 'function' || jsonOf(map) }
    this.#store.set(name, ...withJsonHead(head, typeof content === 'string' ? Buffer.from(content) : content))
  }

  #isAsAtStart(path: string): boolean {
    return this.#disk.isUnchangedSince(path, this.#loader.startedAt)
  }
}

const jsonOf = (map: SourceMapValue): string | undefined =>
  typeof map === 'string' ? map : map ? JSON.stringify(map) : undefined
