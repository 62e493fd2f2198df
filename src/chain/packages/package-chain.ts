import { pathToFileURL } from 'node:url'
import {
  foreignKey,
  isCommonKey,
  isMarked,
  markKey,
  type Owners,
  type Package,
  realKey,
  unmarkKey,
} from '../../config/owners.ts'
import { fact } from '../../files/basis.ts'
import { pathOfKey } from '../../files/paths.ts'
import type { Call } from '../../protocol/call.ts'
import type { LoaderPlan } from '../../protocol/plan.ts'
import { type Answer, LazyBody } from '../body.ts'
import type { Link } from '../link.ts'
import type { Instances } from './instances.ts'

/** What the chains of all packages have in common. `plain` is the default resolver. */
type Surroundings = { owners: Owners; instances: Instances; plain: Link }

export type PackageChain = ReturnType<typeof chainOfPackage>

/** The loaders of one package, kept to that package's own modules. */
export function chainOfPackage(owner: Package, entries: LoaderPlan[][], { owners, instances, plain }: Surroundings) {
  const manifestKey = pathToFileURL(owner.file).href
  /** The paths of other packages' files that the default resolver has let this one have. */
  const reached = new Set<string>()
  const start = instances.linkFor(owner, entries, askDefault)
  let link: Link | undefined

  /** What one of its imports means. Unless the module is its own, only the key of the answer may be used. */
  async function resolve(call: Call): Promise<{ answer: Answer; isOwn: boolean }> {
    link ??= await start(call)
    const answer = await link({ ...call, referrer: call.referrer && unmarkKey(call.referrer) })
    const key = realKey(answer.key)
    if (key.startsWith('file:')) return { answer: { ...answer, key }, isOwn: owners.of(key)?.folder === owner.folder }
    if (!answer.body) return { answer, isOwn: true }
    if (key.startsWith('data:')) return { answer, isOwn: false }
    // Another package may have a module of the same name.
    const needsMark = owner.folder !== owners.main?.folder || isCommonKey(key) || isMarked(key)
    return { answer: needsMark ? { ...answer, key: markKey(key, owner) } : answer, isOwn: true }
  }

  /** What one of its files compiles to. The request names the file alone, so its loaders cannot tell who asks. */
  async function compile(file: Answer, call: Call): Promise<Answer> {
    const referrer = call.referrer === null ? null : manifestKey
    const { answer, isOwn } = await resolve({ ...call, referrer, specifier: file.key })
    return isOwn ? answer : file
  }

  /** From where to ask for another's module by its key, so that confinement allows what it did, and no more. */
  function placeOf({ key }: Answer): { referrer: string } {
    return { referrer: reached.has(pathOfKey(key) ?? key) ? key : manifestKey }
  }

  async function askDefault(call: Call): Promise<Answer> {
    const isKey = call.specifier.startsWith('file:')
    // Its virtual modules import as if they were files of its folder.
    const keepsReferrer = call.referrer === null ? !isKey : call.referrer.startsWith('file:')
    const found = await plain({
      ...call,
      referrer: keepsReferrer ? call.referrer : manifestKey,
      specifier: realKey(call.specifier),
      kind: isKey ? 'import' : call.kind,
      route: 0,
    })
    if (!found.key.startsWith('file:') || owners.of(found.key)?.folder === owner.folder) return found
    reached.add(pathOfKey(found.key) ?? found.key)
    return asForeign(found)
  }

  return { resolve, compile, placeOf }
}

function asForeign({ key, body, ...rest }: Answer): Answer {
  const view =
    body &&
    new LazyBody({
      isDerived: true,
      get bodyBasis() {
        return body.maker.bodyBasis && fact(key) + body.maker.bodyBasis
      },
      make: async (origin) => body.read(origin),
      layers: (_content, origin) => body.layers(origin),
      forget: (origin) => body.forget(origin),
    })
  return { ...rest, key: foreignKey(key), body: view }
}
