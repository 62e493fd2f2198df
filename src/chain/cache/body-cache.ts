// An entry's name covers all that is known before a body is made. Side files are known only afterwards, so the entry
// lists them, and they are checked on each hit.
import { fileURLToPath } from 'node:url'
import { digest } from '../../loader/digest.ts'
import { type DiskStore, openDiskStore } from '../../loader/disk-store.ts'
import type { LoaderContext, SourceMapValue } from '../../loader/types.ts'
import { isShipped, type LoaderPlan } from '../../protocol/plan.ts'
import { orNothing } from '../../system/or-nothing.ts'
import { type Content, textOf } from '../source.ts'
import type { BodyCache, BodyIdentity, Made } from '../stage/made.ts'
import { type Description, decodeEntry, encodeEntry } from './entry.ts'
import { FileStates } from './file-states.ts'
import { loaderFiles, loadlineFiles } from './loader-code.ts'

export interface CachedLoader {
  readonly plan: LoaderPlan
  readonly context: LoaderContext
  /** Where its module is. */
  readonly url: string
  /** A time before it was imported, and so before it could read any file. */
  readonly startedAt: number
}

/** What all of a loader's entries have in common. */
interface Maker {
  readonly digest: string
  /** The code that the loader could still import, and that could change before it does. */
  readonly watched: readonly string[]
  readonly isSettled: boolean
}

export function openBodyCache(loader: CachedLoader): BodyCache | undefined {
  const store = openDiskStore(loader.context)
  return store && new DiskBodyCache(store, loader)
}

class DiskBodyCache implements BodyCache {
  readonly #store: DiskStore
  readonly #loader: CachedLoader
  readonly #states: FileStates
  #maker: Promise<Maker | undefined> | undefined

  constructor(store: DiskStore, loader: CachedLoader) {
    this.#store = store
    this.#loader = loader
    this.#states = new FileStates(loader.startedAt)
  }

  async through(identity: BodyIdentity, make: () => Promise<Made>, mayKeep: () => boolean): Promise<Made> {
    this.#maker ??= this.#identifyMaker().catch(() => undefined)
    const maker = await this.#maker
    if (!maker) return make()
    const { key, type, platform, referrer } = identity
    const inputs = identity.inputs.map((input) => [input.key, digest(input.content)])
    const name = JSON.stringify(['body', maker.digest, key, type, platform, referrer, inputs])
    // A side file that cannot be read, or a map that is not JSON, only means that the body is not cached.
    const kept = orNothing(() => this.#find(name, make))
    if (kept) return kept
    const made = await make()
    // The write comes first. It is brief, and a program may exit as soon as it has its last module.
    if (maker.isSettled && mayKeep()) orNothing(() => this.#keep(name, identity, made, maker))
    return made
  }

  async #identifyMaker(): Promise<Maker> {
    const { plan, context, url } = this.#loader
    const watched = isShipped(plan.use) ? [] : loaderFiles(url, context)
    const files = [...loadlineFiles(url), ...watched]
    const states = files.map((path) => this.#states.of(path))
    const { base, conditions, nodeConditions } = context
    // Compilers choose their configuration by these.
    const mode = [process.env.NODE_ENV, process.env.BABEL_ENV]
    const options = plan.options && digest((require('node:v8') as typeof import('node:v8')).serialize(plan.options))
    const code = states.map((state) => state.digest)
    return {
      digest: digest(JSON.stringify([url, code, options, base, conditions, nodeConditions, mode, process.version])),
      watched: watched.filter((path) => !path.endsWith('package.json')),
      isSettled: states.every((state) => state.isSettled),
    }
  }

  #find(name: string, make: () => Promise<Made>): Made | undefined {
    const bytes = this.#store.get(name)
    if (!bytes) return undefined
    const { content, sideFiles, files, map } = decodeEntry(bytes)
    if (sideFiles.some(([path, kept]) => this.#states.of(path).digest !== kept)) return undefined
    return { content, files, map: map === true ? () => this.#lateMap(name, content, make) : map }
  }

  /** A map that is made only for a stack is kept too, since some libraries read a stack whenever they load. */
  async #lateMap(name: string, content: Content, make: () => Promise<Made>): Promise<string | undefined> {
    const mapName = JSON.stringify(['map', name, digest(content)])
    const kept = orNothing(() => this.#store.get(mapName))
    if (kept) return textOf(kept)
    const { map } = await make()
    const json = jsonOf(typeof map === 'function' ? await map() : map)
    if (json) orNothing(() => this.#store.set(mapName, Buffer.from(json)))
    return json
  }

  #keep(name: string, { key, inputs }: BodyIdentity, { content, files, map }: Made, maker: Maker): void {
    const ownFile = inputs.length === 0 && key.startsWith('file:') ? [fileURLToPath(key)] : []
    const states = Array.from(new Set([...ownFile, ...(files ?? [])]), (path) => [path, this.#states.of(path)] as const)
    if (states.some(([, state]) => !state.isSettled)) return
    if (maker.watched.some((path) => !this.#states.of(path).isSettled)) return
    const sideFiles = states.map(([path, state]) => [path, state.digest] as const)
    this.#store.set(name, ...encodeEntry({ sideFiles, files, map: describeMap(map) }, content))
  }
}

const describeMap = (map: SourceMapValue): Description['map'] => (typeof map === 'function' ? true : jsonOf(map))

const jsonOf = (map: SourceMapValue): string | undefined =>
  typeof map === 'string' ? map : map ? JSON.stringify(map) : undefined
