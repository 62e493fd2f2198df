import type CachePolicy from 'http-cache-semantics'
import type { DiskStore } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import { HttpClient, isMissing, isSuccess, type Reply, redirectOf, withoutFragment } from '../http-client.ts'
import { remember } from '../remember.ts'
import { hashOf, type LockFile } from './lock-file.ts'

interface FetcherSettings {
  /** Throws unless the URL may be reached. */
  checkAllowed(url: URL, redirectedFrom?: URL): void
  store: DiskStore | undefined
  lock: LockFile | undefined
  offline: boolean
  timeout: number
  maxSize: number
}

const maxRedirects = 10
const requestHeaders = { accept: '*/*', 'accept-encoding': 'br, gzip', 'user-agent': 'loadline' }

/** Follows a URL to its content, by way of the allow list, the cache, the network and the lock file. */
export class Fetcher {
  readonly #settings: FetcherSettings
  readonly #client: HttpClient
  /** By URL, so that each is fetched once however many modules import it. A failure is not kept. */
  readonly #replies = new Map<string, Promise<Reply>>()

  constructor(settings: FetcherSettings) {
    this.#settings = settings
    this.#client = new HttpClient(settings)
  }

  /** The URL that it gives has no fragment. */
  async fetch(first: URL): Promise<{ url: URL; reply: Reply }> {
    let url = withoutFragment(first)
    this.#settings.checkAllowed(url)
    for (let count = 0; count <= maxRedirects; count++) {
      const reply = await remember(this.#replies, url.href, () => this.#obtain(url))
      const target = this.#targetOf(url, reply)
      if (!target) return { url, reply }
      url = target
    }
    throw failure('ERR_HTTP_FETCH', `${first} redirects more than ${maxRedirects} times.`)
  }

  forget(): void {
    this.#replies.clear()
  }

  close(): void {
    this.#client.close()
  }

  async #obtain(url: URL): Promise<Reply> {
    const { store, lock, offline, timeout } = this.#settings
    let cached = store && readCached(store, url)
    // Someone else may have locked a newer version than this cache has.
    if (cached && !offline && lock?.accepts(url, this.#pinOf(url, cached.reply)) === false) cached = undefined
    // The library's `satisfiesWithoutRevalidation` turns down a fresh reply that has `must-revalidate`.
    if (cached && (offline || !cached.policy.stale())) return this.#admit(url, cached.reply)
    if (offline) throw failure('ERR_HTTP_OFFLINE', `${url} is not in the cache. Run once without the option offline.`)
    const answer = await this.#client.get(url, cached?.policy.revalidationHeaders(requestFor(url)) ?? requestHeaders, {
      tooLarge: () => this.#tooLarge(url),
      tooSlow: () => failure('ERR_LOADER_TIMEOUT', `${url} did not arrive within ${timeout} ms.`),
      unreachable: (reason, cause) => failure('ERR_HTTP_FETCH', `Cannot fetch ${url}: ${reason}`, cause),
    })
    const reply = await this.#admit(url, cached && answer.status === 304 ? confirmed(cached.reply, answer) : answer)
    // Only now, so that content which fails the lock never replaces a good copy.
    if (store) writeCached(store, url, reply)
    return reply
  }

  async #admit(url: URL, reply: Reply): Promise<Reply> {
    if (!isSuccess(reply) && !this.#targetOf(url, reply)) {
      const code = isMissing(reply) ? 'ERR_MODULE_NOT_FOUND' : 'ERR_HTTP_FETCH'
      throw failure(code, `The server answered ${url} with status ${reply.status}.`)
    }
    if (reply.body.length > this.#settings.maxSize) throw this.#tooLarge(url)
    await this.#settings.lock?.enforce(url, this.#pinOf(url, reply))
    return reply
  }

  #pinOf(url: URL, reply: Reply): string {
    return this.#targetOf(url, reply)?.href ?? hashOf(reply.body)
  }

  /** Where a reply redirects to, if it does and that is allowed. */
  #targetOf(url: URL, reply: Reply): URL | undefined {
    const target = redirectOf(reply, url)
    if (target) this.#settings.checkAllowed(target, url)
    return target
  }

  #tooLarge(url: URL): Error {
    const limit = `${this.#settings.maxSize} bytes. The option maxSize sets it.`
    return failure('ERR_LIMIT_EXCEEDED', `${url} is over the limit of ${limit}`)
  }
}

/** A cache entry is this as one line of JSON, and then the body. */
interface Head extends Omit<Reply, 'body'> {
  policy: CachePolicy.CachePolicyObject
}

const library = () => require('http-cache-semantics') as typeof CachePolicy
const nameOf = (url: URL): string => `http 1 ${url}`
const requestFor = (url: URL): CachePolicy.Request => ({ url: url.href, method: 'GET', headers: requestHeaders })

function readCached(store: DiskStore, url: URL): { reply: Reply; policy: CachePolicy } | undefined {
  const entry = store.get(nameOf(url))
  if (!entry?.length) return undefined
  const end = entry.indexOf('\n')
  const { policy, ...head } = JSON.parse(entry.toString('utf8', 0, end)) as Head
  return { reply: { ...head, body: entry.subarray(end + 1) }, policy: library().fromObject(policy) }
}

function writeCached(store: DiskStore, url: URL, { status, headers: all, body }: Reply): void {
  const { 'set-cookie': _, ...headers } = all
  // The library knows directives in lower case only.
  headers['cache-control'] &&= headers['cache-control'].toLowerCase()
  const policy = new (library())(requestFor(url), { status, headers }, { shared: false })
  const head: Head = { status, headers, policy: policy.toObject() }
  if (policy.storable()) store.set(nameOf(url), Buffer.from(`${JSON.stringify(head)}\n`), body)
  else if (readCached(store, url)) store.set(nameOf(url))
}

/** A cached reply after a 304. The library's `revalidatedPolicy` loses it if the 304 does not repeat the validator. */
function confirmed(reply: Reply, notModified: Reply): Reply {
  const { age: _, ...headers } = reply.headers
  // Some servers give every response a default type.
  return { ...reply, headers: { ...headers, ...notModified.headers, 'content-type': headers['content-type'] } }
}
