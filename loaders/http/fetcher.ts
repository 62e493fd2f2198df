import type CachePolicy from 'http-cache-semantics'
import {
  allOptional,
  BoundedMap,
  booleanRule,
  checkOptions,
  type DiskStore,
  type LoaderContext,
  limits,
  type OptionRule,
  openDiskStore,
  pathFrom,
  pathRule,
  realPath,
  remember,
  splitJsonHead,
  wholeNumberRule,
  withJsonHead,
} from '../../src/loader/index.ts'
import { denied, failure } from '../errors.ts'
import {
  createClient,
  isMissing,
  isSuccess,
  type Reply,
  redirectOf,
  rememberedBytes,
  timeoutRule,
  usualTimeout,
  weightOf,
  withoutFragment,
} from '../http-client.ts'
import { isHttp } from '../urls.ts'
import { hashOf, openLockFile } from './lock-file.ts'

const hostAndPort = /^(\[[\da-f:.]+\]|[^\s/\\:@?#*,[\]]+)(?::(\d+))?$/i
const allowRule: OptionRule<string[]> = [
  "a list of hosts, each with an optional port, such as ['esm.sh', 'localhost:8080']",
  (value) => Array.isArray(value) && value.every(isHostAndPort),
]
const sizeRule = wholeNumberRule(1, limits.bodySize, 'bytes')
const rules = {
  allow: allowRule,
  ...allOptional({ offline: booleanRule, lock: pathRule, timeout: timeoutRule, maxSize: sizeRule }),
}

const maxRedirects = 10
const requestHeaders = { accept: '*/*', 'accept-encoding': 'br, gzip', 'user-agent': 'loadline' }

/** Follows a URL to its content, by way of the allow list, the cache, the network and the lock file. */
export function createFetcher(given: unknown, context: LoaderContext) {
  const options = checkOptions(given, rules)
  const { offline, timeout = usualTimeout, maxSize = 32 * 1024 * 1024 } = options
  const checkAllowed = allowList(options.allow)
  const store = openDiskStore(context)
  const lock = options.lock ? openLockFile(realPath(pathFrom(context.base, options.lock)), context.disk) : undefined
  const client = createClient({ timeout, maxSize })
  /** By URL, so that each is fetched once however many modules import it. A failure is not kept. */
  const replies = new BoundedMap<string, Promise<Reply>>(rememberedBytes)

  /** The URL that it gives has no fragment. */
  async function fetch(first: URL): Promise<{ url: URL; reply: Reply }> {
    let url = withoutFragment(first)
    checkAllowed(url)
    for (let count = 0; count <= maxRedirects; count++) {
      const reply = await remember(replies, url.href, () => obtain(url))
      replies.weigh(url.href, weightOf(reply, url.href))
      const target = targetOf(url, reply)
      if (!target) return { url, reply }
      url = target
    }
    throw failure('ERR_HTTP_FETCH', `${first} redirects more than ${maxRedirects} times.`)
  }

  async function obtain(url: URL): Promise<Reply> {
    let cached = store && readCached(store, url)
    // Someone else may have locked a newer version than this cache has.
    if (cached && !offline && lock?.accepts(url, pinOf(url, cached.reply)) === false) cached = undefined
    // The library's `satisfiesWithoutRevalidation` turns down a fresh reply that has `must-revalidate`.
    if (cached && (offline || !cached.policy.stale())) return admit(url, cached.reply)
    if (offline) throw failure('ERR_HTTP_OFFLINE', `${url} is not in the cache. Run once without the option offline.`)
    const answer = await client.get(url, cached?.policy.revalidationHeaders(requestFor(url)) ?? requestHeaders, {
      tooLarge: () => tooLarge(url),
      tooSlow: () => failure('ERR_LOADER_TIMEOUT', `${url} did not arrive within ${timeout} ms.`),
      unreachable: (reason, cause) => failure('ERR_HTTP_FETCH', `Cannot fetch ${url}: ${reason}`, cause),
    })
    const reply = await admit(url, cached && answer.status === 304 ? confirmed(cached.reply, answer) : answer)
    // Only now, so that content which fails the lock never replaces a good copy.
    if (store) writeCached(store, url, reply)
    return reply
  }

  async function admit(url: URL, reply: Reply): Promise<Reply> {
    if (!isSuccess(reply) && !targetOf(url, reply)) {
      const code = isMissing(reply) ? 'ERR_MODULE_NOT_FOUND' : 'ERR_HTTP_FETCH'
      throw failure(code, `The server answered ${url} with status ${reply.status}.`)
    }
    if (reply.body.length > maxSize) throw tooLarge(url)
    await lock?.enforce(url, pinOf(url, reply))
    return reply
  }

  function pinOf(url: URL, reply: Reply): string {
    return targetOf(url, reply)?.href ?? hashOf(reply.body)
  }

  /** Where a reply redirects to, if it does and that is allowed. */
  function targetOf(url: URL, reply: Reply): URL | undefined {
    const target = redirectOf(reply, url)
    if (target) checkAllowed(target, url)
    return target
  }

  const tooLarge = (url: URL): Error =>
    failure('ERR_LIMIT_EXCEEDED', `${url} is over the limit of ${maxSize} bytes. The option maxSize sets it.`)

  return { fetch, forget: () => replies.clear(), close: client.close }
}

const isHostAndPort = (entry: unknown): boolean =>
  typeof entry === 'string' && hostAndPort.test(entry) && URL.canParse(`http://${entry}`)

/** Gives a check that throws unless a URL may be reached. Both sides are compared as `URL` spells them. */
function allowList(entries: readonly string[]): (url: URL, redirectedFrom?: URL) => void {
  // A host alone stands for all its ports.
  const hosts = new Set<string>()
  for (const entry of entries) {
    const [, host, port] = hostAndPort.exec(entry) ?? []
    hosts.add(new URL(`http://${host}`).hostname + (port ? `:${Number(port)}` : ''))
  }

  function problemWith(url: URL, from: URL | undefined): string | undefined {
    if (!isHttp(url.href)) return 'it is not an http: or https: URL.'
    if (url.username || url.password) return "a module's URL may hold no user name or password."
    if (from?.protocol === 'https:' && url.protocol === 'http:') return 'it is not encrypted.'
    const withPort = `${url.hostname}:${url.port || (url.protocol === 'https:' ? 443 : 80)}`
    return hosts.has(url.hostname) || hosts.has(withPort) ? undefined : `${withPort} is not in allow.`
  }

  return (url, from) => {
    const problem = problemWith(url, from)
    if (!problem) return
    const shown = Object.assign(new URL(url), { username: '', password: '' })
    throw denied(shown.href, from ? `${from} redirects to it, and ${problem}` : problem)
  }
}

/** What stands before the body in a cache entry. */
interface Head extends Omit<Reply, 'body'> {
  policy: CachePolicy.CachePolicyObject
}

const library = () => require('http-cache-semantics') as typeof CachePolicy
const nameOf = (url: URL): string => `http 2 ${url}`
const requestFor = (url: URL): CachePolicy.Request => ({ url: url.href, method: 'GET', headers: requestHeaders })

function readCached(store: DiskStore, url: URL): { reply: Reply; policy: CachePolicy } | undefined {
  const entry = store.get(nameOf(url))
  if (!entry?.length) return undefined
  const [{ policy, ...head }, body] = splitJsonHead<Head>(entry)
  return { reply: { ...head, body }, policy: library().fromObject(policy) }
}

function writeCached(store: DiskStore, url: URL, { status, headers: all, body }: Reply): void {
  const { 'set-cookie': _, ...headers } = all
  // The library knows directives in lower case only.
  headers['cache-control'] &&= headers['cache-control'].toLowerCase()
  const policy = new (library())(requestFor(url), { status, headers }, { shared: false })
  const head: Head = { status, headers, policy: policy.toObject() }
  if (policy.storable()) store.set(nameOf(url), ...withJsonHead(head, body))
  else if (readCached(store, url)) store.set(nameOf(url))
}

/** A cached reply after a 304. The library's `revalidatedPolicy` loses it if the 304 does not repeat the validator. */
function confirmed(reply: Reply, notModified: Reply): Reply {
  const { age: _, ...headers } = reply.headers
  // Some servers give every response a default type.
  return { ...reply, headers: { ...headers, ...notModified.headers, 'content-type': headers['content-type'] } }
}
