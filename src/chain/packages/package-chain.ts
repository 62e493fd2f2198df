import { pathToFileURL } from 'node:url'
import { isCommonKey, isMarked, markKey, type Owners, type Package, unmarkKey } from '../../config/owners.ts'
import type { Call } from '../../protocol/call.ts'
import type { LoaderPlan } from '../../protocol/plan.ts'
import { type Answer, join, type Resolver } from '../links/link.ts'
import { asForeign, realKey } from './foreign.ts'
import type { Instances } from './instances.ts'

export interface PackageChainSetup {
  readonly owner: Package
  readonly owners: Owners
  readonly entries: readonly LoaderPlan[][]
  readonly instances: Instances
  /** The default resolver. */
  readonly plain: Resolver
  onFailedStart(): void
}

/** The loaders of one package, kept to that package's own modules. */
export class PackageChain {
  readonly #setup: PackageChainSetup
  readonly #manifestKey: string
  /** Other packages' files that the default resolver has let this one have. */
  readonly #reached = new Set<string>()
  #link: Resolver | undefined
  #starting: Promise<Resolver> | undefined

  constructor(setup: PackageChainSetup) {
    this.#setup = setup
    this.#manifestKey = pathToFileURL(setup.owner.file).href
  }

  /** What one of its imports means. Unless the module is its own, only the key of the answer may be used. */
  async resolve(call: Call): Promise<{ answer: Answer; isOwn: boolean }> {
    const { owner, owners } = this.#setup
    const link = this.#link ?? (await this.#start(call))
    const answer = await link.resolve({ ...call, referrer: call.referrer && unmarkKey(call.referrer) })
    const key = realKey(answer.key)
    if (key.startsWith('file:')) return { answer: { ...answer, key }, isOwn: owners.of(key) === owner }
    if (!answer.source) return { answer, isOwn: true }
    if (key.startsWith('data:')) return { answer, isOwn: false }
    // Another package may have a module of the same name.
    const needsMark = owner !== owners.main || isCommonKey(key) || isMarked(key)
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

  #start(call: Call): Promise<Resolver> {
    this.#starting ??= this.#join()
    return this.#setup.instances.awaitFor(call, this.#setup.owner, this.#starting)
  }

  async #join(): Promise<Resolver> {
    const { owner, entries, instances, onFailedStart } = this.#setup
    try {
      const hops = await Promise.all(entries.map((plans, index) => instances.hopFor(plans, owner, index)))
      this.#link = join(hops, { resolve: (call) => this.#askDefault(call), invalidate() {} })
      return this.#link
    } catch (error) {
      onFailedStart()
      throw error
    }
  }

  async #askDefault(call: Call): Promise<Answer> {
    const { owner, owners, plain } = this.#setup
    const isKey = call.specifier.startsWith('file:')
    // Its virtual modules import as if they were files of its folder.
    const keepsReferrer = call.referrer === null ? !isKey : call.referrer.startsWith('file:')
    const found = await plain.resolve({
      ...call,
      referrer: keepsReferrer ? call.referrer : this.#manifestKey,
      specifier: realKey(call.specifier),
      kind: isKey ? 'import' : call.kind,
      route: 0,
    })
    if (!found.key.startsWith('file:') || owners.of(found.key) === owner) return found
    this.#reached.add(found.key)
    return asForeign(found)
  }
}
