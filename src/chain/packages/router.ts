import { Owners, type Package } from '../../config/owners.ts'
import { attachBasis, type Basis, basisOfError } from '../../files/basis.ts'
import type { Memo } from '../../files/disk.ts'
import type { Call } from '../../protocol/call.ts'
import type { Answer } from '../body.ts'
import type { Hop, Link } from '../link.ts'
import type { Realm } from '../realm.ts'
import { toLoaderError } from '../result.ts'
import type { Instances } from './instances.ts'
import type { PackageChain } from './package-chain.ts'

/**
 * Wraps the default resolver in the loaders that packages declare. The importer's package chooses a request's key, and
 * the package that owns that key makes the body.
 */
export function withPackageLoaders(defaultResolver: Hop, realm: Realm): Hop {
  const { settings } = realm
  const { disk, packages } = realm.context
  const plain: Link = (call) => defaultResolver(call, undefined as never)
  const owners = new Owners(settings.rootPackage ?? settings.base, packages)
  const chains: Memo<PackageChain | undefined> = disk.memo()
  let instances: Instances | undefined

  function newChain(owner: Package): PackageChain | undefined {
    const { trustedEntries, unconsented } =
      require('../../config/declarations.ts') as typeof import('../../config/declarations.ts')
    const { createInstances } = require('./instances.ts') as typeof import('./instances.ts')
    const { chainOfPackage } = require('./package-chain.ts') as typeof import('./package-chain.ts')
    // Looked at here too, so that the chain is kept only while this package.json is the same.
    owners.ofFolder(owner.folder)
    const projects = settings.roots.length > 0 ? settings.roots : [settings.base]
    const folders = settings.rootPackage ? [settings.rootPackage] : projects
    const roots = folders.flatMap((root) => owners.ofFolder(root) ?? [])
    const entries = trustedEntries(owner, roots, packages)
    if (entries.length === 0) return undefined
    if (settings.untrustedFrom) throw unconsented(owner)
    instances ??= createInstances(realm)
    return chainOfPackage(owner, entries, { owners, instances, plain })
  }

  /** The loaders of the package that owns a key, and what it rests on that there are these, or none. */
  function chainOf(key: string, call: Call): [PackageChain | undefined, Basis] {
    try {
      return disk.track(() => {
        const owner = owners.of(key)
        return owner?.isCustom ? chains(owner.folder, () => newChain(owner)) : undefined
      })
    } catch (error) {
      // The next try has to see a package.json that was corrected meanwhile.
      disk.doubt()
      throw attachBasis(toLoaderError(error, 'loadline:default', call), basisOfError(error))
    }
  }

  async function through(chain: PackageChain, call: Call): Promise<Answer> {
    const { answer, isOwn } = await chain.resolve(call)
    if (isOwn) return answer
    // Only the key of another's module counts.
    const found = await plain({ ...call, specifier: answer.key, kind: 'import', ...chain.placeOf(answer) })
    return fromOwner({ ...found, data: answer.data }, call, answer.basis)
  }

  function fromOwner(found: Answer, call: Call, earlier: Basis): Answer | Promise<Answer> {
    const [chain, basis] = chainOf(found.key, call)
    if (!chain) return restingOn(found, earlier + basis)
    return chain.compile(found, call).then((answer) => restingOn(answer, earlier + basis + found.basis))
  }

  return async (call) => {
    // An entry point is a file of any package, or else whatever the main package's loaders take it for.
    if (call.referrer === null) {
      const found = await plain(call).catch((error) => (chainOf('', call)[0] ? undefined : Promise.reject(error)))
      if (found) return fromOwner(found, call, '')
    }
    const [chain, basis] = chainOf(call.referrer ?? '', call)
    return chain ? restingOn(await through(chain, call), basis) : fromOwner(await plain(call), call, basis)
  }
}

const restingOn = ({ key, type, body, data, loader, basis }: Answer, more: Basis): Answer => ({
  key,
  type,
  body,
  data,
  loader,
  basis: basis + more,
})
