import type { DiskStore } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import { confirmed, HttpCache } from './cache.ts'
import { tooLarge } from './errors.ts'
import { hashOf, LockFile } from './lock-file.ts'
import { Network, type Reply, requestHeaders } from './network.ts'
import type { Settings } from './options.ts'
import { redirects } from './response.ts'

const maxRedirects = 10

/** Follows a URL to its content, by way of the allow list, the cache, the network and the lock file. */
export class Fetcher {
  readonly #settings: Settings
  readonly #cache: HttpCache
  readonly #network: Network
  readonly #lock: LockFile | undefined
  /** By URL, so that each is fetched once however many modules import it. A failure is not kept. */
  #replies = new Map<string, Promise<Reply>>()

  constructor(settings: Settings, store: DiskStore | undefined) {
    this.#settings = settings
    this.#cache = new HttpCache(store)
    this.#network = new Network(settings)
    this.#lock = settings.lock === undefined ? undefined : new LockFile(settings.lock)
  }

  /** The URL that it gives has no fragment. */
  async fetch(first: URL): Promise<{ url: URL; reply: Reply }> {
    let url = withoutFragment(first)
    this.#settings.allow.check(url)
    for (let count = 0; count <= maxRedirects; count++) {
      const reply = await this.#once(url)
      const target = this.#targetOf(url, reply)
      if (!target) return { url, reply }
      url = target
    }
    throw failure('ERR_HTTP_FETCH', `${first} redirects more than ${maxRedirects} times.`)
  }

  forget(): void {
    this.#replies = new Map()
  }

  close(): void {
    this.#network.close()
  }

  #once(url: URL): Promise<Reply> {
    const replies = this.#replies
    let reply = replies.get(url.href)
    if (!reply) {
      reply = this.#obtain(url)
      replies.set(url.href, reply)
      reply.catch(() => replies.delete(url.href))
    }
    return reply
  }

  async #obtain(url: URL): Promise<Reply> {
    const { offline } = this.#settings
    let cached = this.#cache.get(url)
    // Someone else may have locked a newer version than this cache has.
    if (cached && !offline && this.#lock?.accepts(url, this.#pinOf(url, cached.reply)) === false) cached = undefined
    if (cached && (cached.isFresh || offline)) return this.#admit(url, cached.reply)
    if (offline) throw failure('ERR_HTTP_OFFLINE', `${url} is not in the cache. Run once without the option offline.`)
    const answer = await this.#network.get(url, cached?.conditions() ?? requestHeaders)
    const reply = await this.#admit(url, cached && answer.status === 304 ? confirmed(cached.reply, answer) : answer)
    // Only now, so that content which fails the lock never replaces a good copy.
    this.#cache.set(url, reply)
    return reply
  }

  async #admit(url: URL, reply: Reply): Promise<Reply> {
    const { status, body } = reply
    if (status !== 200 && !this.#targetOf(url, reply)) {
      const code = status === 404 || status === 410 ? 'ERR_MODULE_NOT_FOUND' : 'ERR_HTTP_FETCH'
      throw failure(code, `The server answered ${url} with status ${status}.`)
    }
    if (body.length > this.#settings.maxSize) throw tooLarge(url, this.#settings.maxSize)
    await this.#lock?.enforce(url, this.#pinOf(url, reply))
    return reply
  }

  #pinOf(url: URL, reply: Reply): string {
    return this.#targetOf(url, reply)?.href ?? hashOf(reply.body)
  }

  /** Where a reply redirects to, if it does and that is allowed. */
  #targetOf(url: URL, { status, headers: { location } }: Reply): URL | undefined {
    if (!redirects.has(status) || !location || !URL.canParse(location, url.href)) return undefined
    const target = withoutFragment(new URL(location, url))
    this.#settings.allow.check(target, url)
    return target
  }
}

const withoutFragment = (url: URL): URL => Object.assign(new URL(url), { hash: '' })
