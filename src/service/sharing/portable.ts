import type { ServiceOptions, SharedChain } from '../types.ts'
import { type HostRelay, offerHost, reachHost } from './host-relay.ts'

/** A service's options in a form that can cross to another thread. */
export interface PortableOptions {
  options: ServiceOptions
  relay: HostRelay | undefined
  /** A running chain with these options. */
  shared?: SharedChain | undefined
}

export function toPortable({ host, ...options }: ServiceOptions): PortableOptions {
  return { options: { ...options, loaders: options.loaders?.map(withoutUrls) }, relay: offerHost(host) }
}

/** A URL cannot be cloned. A loader's own options are left alone. */
function withoutUrls<Value>(value: Value): Value {
  if (value instanceof URL) return value.href as Value
  if (Array.isArray(value)) return value.map(withoutUrls) as Value
  if (typeof value !== 'object' || value === null) return value
  const fields = Object.entries(value).map(([name, field]) => [name, name === 'options' ? field : withoutUrls(field)])
  return Object.fromEntries(fields)
}

export function fromPortable({ options, relay }: PortableOptions): ServiceOptions {
  return { ...options, host: relay && reachHost(relay, options.timeout) }
}
