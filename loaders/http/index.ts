import { isUtf8 } from 'node:buffer'
import {
  type Attributes,
  allOptional,
  booleanRule,
  checkOptions,
  defineLoader,
  type LoaderRequest,
  type LoaderResult,
  limits,
  type OptionRules,
  openDiskStore,
  pathFrom,
  pathRule,
  realPath,
  typeByExtension,
  types,
  wholeNumberRule,
} from '../../src/loader/index.ts'
import { denied, failure } from '../errors.ts'
import { contentTypeOf, type Reply } from '../http-client.ts'
import { asRemote, isHttp, isRemote, urlOf } from '../urls.ts'
import { Fetcher } from './fetcher.ts'
import { LockFile } from './lock-file.ts'

export interface HttpOptions {
  /** The hosts that may be reached, each with an optional port. */
  allow: string[]
  /** Whether to use the cache alone, however stale. */
  offline?: boolean
  /** The lock file, as a path from the root or a `file:` URL. */
  lock?: string | URL
  /** Milliseconds for one response. */
  timeout?: number
  /** Bytes in one module, after decompression. */
  maxSize?: number
}

const hostAndPort = /^(\[[\da-f:.]+\]|[^\s/\\:@?#*,[\]]+)(?::(\d+))?$/i

const rules: OptionRules<HttpOptions> = {
  allow: [
    "a list of hosts, each with an optional port, such as ['esm.sh', 'localhost:8080']",
    (value) => Array.isArray(value) && value.every(isHostAndPort),
  ],
  ...allOptional({
    offline: booleanRule,
    lock: pathRule,
    timeout: wholeNumberRule(1, 2 ** 31 - 1, 'milliseconds'),
    maxSize: wholeNumberRule(1, limits.bodySize, 'bytes'),
  }),
}

/** QuickJS gives this referrer to all code from `eval` and `new Function`, which a remote module may have made. */
const evaluatedCode = '<input>'

/**
 * Loads `http:` and `https:` modules from the listed hosts, and keeps them from importing anything local.
 *
 *     { use: 'loadline:http', options: { allow: ['esm.sh'], lock: './loadline.lock' } }
 */
export default defineLoader<HttpOptions>((options, _host, context) => {
  checkOptions(options, rules)
  // The default timeout is under a request's own, so that the error can name the server.
  const { allow, offline = false, lock, timeout = 25_000, maxSize = 32 * 1024 * 1024 } = options
  const fetcher = new Fetcher({
    checkAllowed: allowList(allow),
    store: openDiskStore(context),
    lock: lock ? new LockFile(realPath(pathFrom(context.base, lock))) : undefined,
    offline,
    timeout,
    maxSize,
  })

  async function remoteModule(wanted: URL, { kind, attributes }: LoaderRequest): Promise<LoaderResult> {
    const { url, reply } = await fetcher.fetch(wanted).catch((error: NodeJS.ErrnoException) => {
      const isMissingForRequire = kind === 'require' && error.code === 'ERR_MODULE_NOT_FOUND'
      throw isMissingForRequire ? failure('MODULE_NOT_FOUND', error.message) : error
    })
    return { key: url.href + wanted.hash, ...contentOf(url, reply, attributes) }
  }

  return {
    async resolve(request, parent) {
      const { referrer, specifier } = request
      const url = requestedUrl(request)
      if (url && isHttp(url.href)) return remoteModule(url, request)
      if (referrer === null || !(isRemote(referrer) || referrer === evaluatedCode)) return parent.resolve(request)
      if (url?.protocol !== 'data:') throw refusal(specifier, referrer)
      const found = await parent.resolve({ ...request, specifier: url.href, kind: 'import' })
      if (!found.key.startsWith('data:')) throw refusal(specifier, referrer)
      return { ...found, key: asRemote(found.key) }
    },
    invalidate: () => fetcher.forget(),
    close: () => fetcher.close(),
  }
})

function requestedUrl({ referrer, specifier }: LoaderRequest): URL | undefined {
  const base = referrer !== null && isHttp(referrer) ? referrer : undefined
  const url = urlOf(specifier, base)
  if (url || !(isHttp(specifier) || (base && specifier.startsWith('/')))) return url
  throw failure('ERR_INVALID_URL', `'${specifier}' is not a valid URL.`)
}

function refusal(specifier: string, referrer: string): Error {
  const who = referrer === evaluatedCode ? 'code from eval or new Function may be remote, so it' : 'a remote module'
  return denied(specifier, `${who} can import only http:, https: and data: URLs. An import map can give a name one.`)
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

function contentOf(url: URL, reply: Reply, attributes: Attributes): Pick<LoaderResult, 'type' | 'body'> {
  const { body } = reply
  const { type: stated, charset } = contentTypeOf(reply)
  const type = moduleType(stated, url)
  const isText = /^text\/|(script|json|xml|node)$/.test(type)
  // Servers add a default charset to everything, and browsers read modules as UTF-8 whatever it says.
  if (!charset || !isText || isUtf8(body)) return { type, body: () => body }
  // A body function would stand for both forms of the key.
  return { type, body: attributes.type === 'bytes' ? body : () => new TextDecoder(charset).decode(body) }
}

function moduleType(stated: string, { pathname }: URL): string {
  // Hosts of raw files give these two types to everything, and a script must not become the string of its source.
  const isVague = stated === types.text || stated === types.bytes
  const extension = /\.[a-z]\w*$/.exec(pathname.toLowerCase())?.[0]
  const type = !isVague ? stated : extension ? (typeByExtension.get(extension) ?? stated) : types.unknown
  // Node would open it as native code.
  return type === types.addon ? types.unknown : type
}
