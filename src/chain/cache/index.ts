// Keeps a loader's bodies from one process to the next. An entry's name covers all that is known before a body is made.
// Its basis is known only afterwards, so the entry holds that, and it is checked on each hit.

import type { Basis } from '../../files/basis.ts'
import { Disk } from '../../files/disk.ts'
import { pathOfKey } from '../../files/paths.ts'
import { type DiskStore, openDiskStore } from '../../files/store.ts'
import type { LoaderContext, SourceMapValue } from '../../loader/types.ts'
import { type Call, scopeOf } from '../../protocol/call.ts'
import type { Content } from '../../protocol/frames.ts'
import { isShipped, type LoaderPlan } from '../../protocol/plan.ts'
import { textOf } from '../../protocol/source-text.ts'
import { digest } from '../../system/hash.ts'
import { splitJsonHead, withJsonHead } from '../../system/json-head.ts'
import { orNothing } from '../../system/or-nothing.ts'
import type { Made } from '../result.ts'
import { Visit } from '../stage.ts'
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

/** Visits whose body functions run only if the disk cache lacks their result. */
export function cached({ plan, context, url, startedAt }: CachedLoader): typeof Visit {
  const store = openDiskStore(context) as DiskStore
  /** Not the loaders' own view, which may remember an older disk. */
  const disk = new Disk()
  const isAsAtStart = (path: string): boolean => disk.isUnchangedSince(path, startedAt)
  let maker: Maker | undefined

  /** The kept body, or else what `make` gives. */
  async function through(visit: Visit, make: () => Promise<Made>): Promise<Made> {
    const { key, type, call } = visit
    const inputs: [key: string, digest: string][] = []
    for (const input of visit.inputs) inputs.push([input.key, digest(await visit.read(input.body))])
    // A file that cannot be read, or a map that is not JSON, only means that the body is not cached.
    maker ??= orNothing(identifyMaker)
    if (!maker) return { ...(await make()), cache: 'miss' }
    // A package's virtual key is unique only within that package.
    const referrer = call.route !== 0 && !key.startsWith('file:') ? call.referrer : null
    // A body may hold what was learnt from other files, which a guest with another root must not get.
    const roots = reachOf(call)
    const name = JSON.stringify(['body', maker.digest, key, type, call.platform, roots, referrer, inputs])
    const kept = orNothing(() => find(name, make))
    if (kept) return { ...kept, cache: 'hit' }
    const requests = visit.parentRequests
    const made = await make()
    // A body function that asks the parent for more has inputs that its name does not cover.
    const isCovered = visit.parentRequests === requests && visit.inputs.length === inputs.length
    // The write comes first. It is brief, and a program may exit as soon as it has its last module.
    if (isCovered && roots === reachOf(call)) orNothing(() => keep(name, visit, made, maker as Maker))
    return { ...made, cache: 'miss' }
  }

  function reachOf({ platform, scope }: Call): string {
    if (platform === 'node') return ''
    return (scope ? scopeOf(scope).root : undefined) ?? context.roots.join('\0')
  }

  function identifyMaker(): Maker {
    const code = isShipped(plan.use) ? [] : loaderFiles(url, context)
    const digests = [...loadlineFiles(url, context.packages), ...code].map((path) => disk.digestOf(path))
    const { base, conditions, nodeConditions, tsconfig, hasPolicy } = context
    // Compilers choose their configuration by these.
    const mode = [process.env.NODE_ENV, process.env.BABEL_ENV]
    const options = plan.options && digest((require('node:v8') as typeof import('node:v8')).serialize(plan.options))
    const settings = [options, base, conditions, nodeConditions, tsconfig, hasPolicy, mode, process.version]
    const isManifest = (path: string): boolean => path.endsWith('package.json')
    return {
      digest: digest(JSON.stringify([url, digests, settings])),
      code: code.filter((path) => !isManifest(path) || !isAsAtStart(path)),
    }
  }

  function find(name: string, make: () => Promise<Made>): Made | undefined {
    const entry = store.get(name)
    if (!entry) return undefined
    const [{ basis, map }, bytes] = splitJsonHead<Head>(entry)
    disk.doubt()
    if (disk.changed(basis).length > 0) return undefined
    // A copy, so that the body holds on to nothing else.
    const content = new Uint8Array(bytes)
    return { content, basis, map: map === true ? () => lateMap(name, content, make) : map }
  }

  /** A map that is made only for a stack is kept too, since some libraries read a stack whenever they load. */
  async function lateMap(name: string, content: Content, make: () => Promise<Made>): Promise<string | undefined> {
    const mapName = JSON.stringify(['map', name, digest(content)])
    const kept = store.get(mapName)
    if (kept) return textOf(kept)
    const { map } = await make()
    const json = jsonOf(typeof map === 'function' ? await map() : map)
    if (json) store.set(mapName, Buffer.from(json))
    return json
  }

  function keep(name: string, { key, inputs }: Visit, { content, basis = '', files, map }: Made, maker: Maker): void {
    const readByLoader = [...(files ?? []), ...(inputs.length === 0 && !basis ? [pathOfKey(key) ?? []].flat() : [])]
    disk.doubt()
    const lasting = disk.byContent(basis + disk.basisNow(readByLoader))
    // The loader may have seen something else than is there now.
    if (![...readByLoader, ...maker.code].every((path) => isAsAtStart(path))) return
    const head: Head = { basis: lasting, map: typeof map === 'function' || jsonOf(map) }
    store.set(name, ...withJsonHead(head, typeof content === 'string' ? Buffer.from(content) : content))
  }

  return class CachedVisit extends Visit {
    override callBody(origin: number): Promise<Made> {
      return through(this, () => super.callBody(origin))
    }
  }
}

const jsonOf = (map: SourceMapValue): string | undefined =>
  typeof map === 'string' ? map : map ? JSON.stringify(map) : undefined
