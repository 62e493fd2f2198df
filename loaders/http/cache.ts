import type CachePolicy from 'http-cache-semantics'
import type { DiskStore } from '../../src/loader/index.ts'
import { type Reply, requestHeaders } from './network.ts'

export interface Cached {
  reply: Reply
  isFresh: boolean
  /** The headers of a request that asks whether the reply still stands. */
  conditions(): CachePolicy.Headers
}

/** An entry is this as one line of JSON, and then the body. */
interface Head extends Omit<Reply, 'body'> {
  policy: CachePolicy.CachePolicyObject
}

const library = () => require('http-cache-semantics') as typeof CachePolicy
const nameOf = (url: URL): string => `http 1 ${url}`
const requestFor = (url: URL): CachePolicy.Request => ({ url: url.href, method: 'GET', headers: requestHeaders })

/** A private HTTP cache on disk. */
export class HttpCache {
  readonly #store: DiskStore | undefined

  constructor(store: DiskStore | undefined) {
    this.#store = store
  }

  get(url: URL): Cached | undefined {
    const entry = this.#store?.get(nameOf(url))
    if (!entry?.length) return undefined
    const end = entry.indexOf('\n')
    const { policy: saved, ...head } = JSON.parse(entry.toString('utf8', 0, end)) as Head
    const policy = library().fromObject(saved)
    return {
      reply: { ...head, body: entry.subarray(end + 1) },
      // The library's `satisfiesWithoutRevalidation` turns down a fresh reply that has `must-revalidate`.
      isFresh: !policy.stale(),
      conditions: () => policy.revalidationHeaders(requestFor(url)),
    }
  }

  set(url: URL, { status, headers: all, body }: Reply): void {
    if (!this.#store) return
    const { 'set-cookie': _, ...headers } = all
    // The library knows directives in lower case only.
    headers['cache-control'] &&= headers['cache-control'].toLowerCase()
    const policy = new (library())(requestFor(url), { status, headers }, { shared: false })
    const head: Head = { status, headers, policy: policy.toObject() }
    if (policy.storable()) this.#store.set(nameOf(url), Buffer.from(`${JSON.stringify(head)}\n`), body)
    else if (this.get(url)) this.#store.set(nameOf(url))
  }
}

/** A cached reply after a 304. The library's `revalidatedPolicy` loses it if the 304 does not repeat the validator. */
export function confirmed(reply: Reply, notModified: Reply): Reply {
  const { age: _, ...headers } = reply.headers
  // Some servers give every response a default type.
  return { ...reply, headers: { ...headers, ...notModified.headers, 'content-type': headers['content-type'] } }
}
