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
import type { Call } from '../../protocol/call.ts'
import type { LoaderPlan } from '../../protocol/plan.ts'
import { type Answer, LazyBody } from '../body.ts'
import { join, type Link } from '../link.ts'
import type { Instances } from './instances.ts'

export interface PackageChainSetup {
  readonly owner: Package
  readonly owners: Owners
  readonly entries: readonly LoaderPlan[][]
  readonly instances: Instances
  /** The default resolver. */
  readonly plain: Link
}

/** The loaders of one package, kept to that package's own modules. */
export class PackageChain {
  readonly #setup: PackageChainSetup
  readonly #manifestKey: string
  /** Other packages' files that the default resolver has let this one have. */
  readonly #reached = new Set<string>()
  #link: Link | undefined
  #starting: Promise<Link> | undefined

  constructor(setup: PackageChainSetup) {
    this.#setup = setup
    this.#manifestKey = pathToFileURL(setup.owner.file).href
  }

  /** What one of its imports means. Unless the module is its own, only the key of the answer may be used. */
  async resolve(call: Call): Promise<{ answer: Answer; isOwn: boolean }> {
    const { owner, owners } = this.#setup
    const link = this.#link ?? (await this.#start(call))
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
  async compile(file: Answer, call: Call): Promise<Answer> {
    const referrer = call.referrer === null ? null : this.#manifestKey
    const { answer, isOwn } = await this.resolve({ ...call, referrer, specifier: file.key })
    return isOwn ? answer : file
  }

  /** From where to ask for another's module by its key, so that confinement allows what it did, and no more. */
  placeOf({ key }: Answer): { referrer: string } {
    return { referrer: this.#reached.has(key) ? key : this.#manifestKey }
  }

  #start(call: Call): Promise<Link> {
    this.#starting ??= this.#join()
    return this.#setup.instances.awaitFor(call, this.#setup.owner, this.#starting)
  }

  async #join(): Promise<Link> {
    const { owner, entries, instances } = this.#setup
    try {
      const hops = await Promise.all(entries.map((plans, index) => instances.hopFor(plans, owner, index)))
      this.#link = join(hops, (call) => this.#askDefault(call))
      return this.#link
    } catch (error) {
      this.#starting = undefined
      throw error
    }
  }

  async #askDefault(call: Call): Promise<Answer> {
    const { owner, owners, plain } = this.#setup
    const isKey = call.specifier.startsWith('file:')
    // Its virtual modules import as if they were files of its folder.
    const keepsReferrer = call.referrer === null ? !isKey : call.referrer.startsWith('file:')
    const found = await plain({
      ...call,
      referrer: keepsReferrer ? call.referrer : this.#manifestKey,
      specifier: realKey(call.specifier),
      kind: isKey ? 'import' : call.kind,
      route: 0,
    })
    if (!found.key.startsWith('file:') || owners.of(found.key)?.folder === owner.folder) return found
    this.#reached.add(found.key)
    return asForeign(found)
  }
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
