// The handle that `share()` makes and the `shared` option takes.
import { invalid } from '../../protocol/errors.ts'
import type { ChainSettings } from '../../protocol/plan.ts'
import type { ChainAddress } from '../../protocol/sharing.ts'
import { type Configuration, configure } from '../options/options.ts'
import type { ServiceOptions, SharedChain } from '../types.ts'
import { withdrawHost } from './host-relay.ts'
import { fromPortable, type PortableOptions, toPortable } from './portable.ts'

interface Handle {
  readonly address: ChainAddress
  /** With `settings`, all that a sharer needs to start the same chain by itself. */
  readonly portable: PortableOptions
  readonly settings: ChainSettings
}

export class Offer {
  readonly #portable: PortableOptions
  readonly #settings: ChainSettings
  readonly #isOwner: boolean

  /** A sharer passes on the options that it `inherited`, so that host functions stay one step away. */
  constructor(options: ServiceOptions, { settings }: Configuration, inherited: PortableOptions | undefined) {
    const { base, rootPackage } = settings
    this.#portable = inherited ?? toPortable({ ...options, root: options.root && base, rootPackage })
    this.#settings = settings
    this.#isOwner = !inherited
  }

  handleFor(address: ChainAddress): SharedChain {
    return { address, portable: this.#portable, settings: this.#settings } satisfies Handle as unknown as SharedChain
  }

  withdraw(): void {
    if (this.#isOwner && this.#portable.relay) withdrawHost(this.#portable.relay)
  }
}

interface Joined extends Omit<Handle, 'settings'> {
  readonly options: ServiceOptions
  readonly configuration: Configuration
}

export function join({ shared, timeout, prefetch, ...others }: ServiceOptions): Joined {
  const handle = shared as unknown as Handle | null
  if (!(handle?.address?.ownerBell instanceof SharedArrayBuffer)) {
    throw invalid('shared', 'the result of share(), or a structured clone of it', shared)
  }
  for (const [name, value] of Object.entries(others)) {
    if (value !== undefined) throw invalid(name, "left out beside shared, which brings the owner's", value)
  }
  const { address, portable, settings } = handle
  const own = { timeout: timeout ?? portable.options.timeout, prefetch: prefetch ?? portable.options.prefetch }
  const options = fromPortable({ ...portable, options: { ...portable.options, ...own } })
  const configuration = { ...configure(options), settings: structuredClone(settings) }
  return { address, portable, options, configuration }
}
