import { Owners, type Package } from '../../config/owners.ts'
import type { Call } from '../../protocol/call.ts'
import type { Answer, Hop, Resolver } from '../links/link.ts'
import type { Segment } from '../segment.ts'
import { toLoaderError } from '../stage/failure.ts'
import type { Instances } from './instances.ts'
import type { PackageChain } from './package-chain.ts'

/**
 * Stands where the default resolver does. The importer's package chooses a request's key, and the package that owns
 * that key makes the body.
 */
export class PackageRouter implements Hop {
  readonly #segment: Segment
  readonly #default: Hop
  readonly #plain: Resolver
  readonly #chains = new Map<Package, PackageChain | undefined>()
  #owners: Owners
  #instances: Instances | undefined

  constructor(defaultResolver: Hop, segment: Segment) {
    this.#segment = segment
    this.#default = defaultResolver
    this.#plain = { resolve: (call) => defaultResolver.resolve(call, undefined as never) }
    this.#owners = this.#newOwners()
  }

  async resolve(call: Call): Promise<Answer> {
    if (call.referrer === null) return this.#resolveEntry(call)
    const chain = this.#chainOf(call.referrer, call)
    if (chain) return this.#through(chain, call)
    return this.#fromOwner(await this.#plain.resolve(call), call)
  }

  invalidate(keys: readonly string[], filesChanged: boolean): void {
    this.#default.invalidate(keys, filesChanged)
    this.#instances?.invalidate(keys, filesChanged)
    if (filesChanged) this.#reread()
  }

  /** An entry point is a file of any package, or else whatever the main package's loaders take it for. */
  async #resolveEntry(call: Call): Promise<Answer> {
    let found: Answer
    try {
      found = await this.#plain.resolve(call)
    } catch (error) {
      const chain = this.#chainOf('', call)
      if (!chain) throw error
      return this.#through(chain, call)
    }
    return this.#fromOwner(found, call)
  }

  async #through(chain: PackageChain, call: Call): Promise<Answer> {
    const { answer, isOwn } = await chain.resolve(call)
    if (isOwn) return answer
    // Only the key of another's module counts.
    const found = await this.#plain.resolve({
      ...call,
      specifier: answer.key,
      kind: 'import',
      ...chain.placeOf(answer),
    })
    return this.#fromOwner({ ...found, data: answer.data }, call)
  }

  #fromOwner(found: Answer, call: Call): Answer | Promise<Answer> {
    return this.#chainOf(found.key, call)?.compile(found, call) ?? found
  }

  #chainOf(key: string, call: Call): PackageChain | undefined {
    try {
      const owner = this.#owners.of(key)
      if (!owner?.isCustom) return undefined
      if (!this.#chains.has(owner)) this.#chains.set(owner, this.#newChain(owner))
      return this.#chains.get(owner)
    } catch (error) {
      // The next try has to see a package.json that was corrected meanwhile.
      this.#reread()
      throw toLoaderError(error, 'loadline:default', call)
    }
  }

  #newChain(owner: Package): PackageChain | undefined {
    const { trustedEntries } = require('../../config/declarations.ts') as typeof import('../../config/declarations.ts')
    const { Instances } = require('./instances.ts') as typeof import('./instances.ts')
    const { PackageChain } = require('./package-chain.ts') as typeof import('./package-chain.ts')
    const owners = this.#owners
    const { rootPackage, roots: folders } = this.#segment.settings
    const roots = (rootPackage ? [rootPackage] : folders).flatMap((root) => owners.ofFolder(root) ?? [])
    const entries = trustedEntries(owner, roots)
    if (entries.length === 0) return undefined
    this.#instances ??= new Instances(this.#segment)
    const onFailedStart = (): void => this.#reread()
    return new PackageChain({ owner, owners, entries, instances: this.#instances, plain: this.#plain, onFailedStart })
  }

  #reread(): void {
    this.#segment.files.disk.doubt()
    this.#owners = this.#newOwners()
    this.#chains.clear()
  }

  #newOwners(): Owners {
    const { settings } = this.#segment
    return new Owners(settings.rootPackage ?? settings.base, this.#segment.files.packages)
  }
}
