import { isUtf8 } from 'node:buffer'
import { posix } from 'node:path'
import {
  type Attributes,
  decodeAll,
  defineLoader,
  type LoaderRequest,
  type LoaderResult,
  typeByExtension,
  types,
} from '../../src/loader/index.ts'
import { denied, failure, withCodesOf } from '../errors.ts'
import { contentTypeOf, type Reply } from '../http-client.ts'
import { asRemote, isHttp, isRemote, urlOf } from '../urls.ts'
import { createFetcher } from './fetcher.ts'

/** QuickJS gives this referrer to all code from `eval` and `new Function`, which a remote module may have made. */
const evaluatedCode = '<input>'

/**
 * Loads `http:` and `https:` modules from the listed hosts, and keeps them from importing anything local.
 *
 *     { use: 'loadline:http', options: { allow: ['esm.sh'], lock: './loadline.lock' } }
 */
export default defineLoader((options, _host, context) => {
  const fetcher = createFetcher(options, context)

  async function remoteModule(wanted: URL, { kind, attributes }: LoaderRequest): Promise<LoaderResult> {
    const { url, reply } = await withCodesOf(kind, fetcher.fetch(wanted))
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
    invalidate: fetcher.forget,
    close: fetcher.close,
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

function contentOf(url: URL, reply: Reply, attributes: Attributes): Pick<LoaderResult, 'type' | 'body'> {
  const { body } = reply
  const { type: stated, charset } = contentTypeOf(reply)
  const type = moduleType(stated, url)
  const isText = /^text\/|(script|json|xml|node)$/.test(type)
  // Servers add a default charset to everything, and browsers read modules as UTF-8 whatever it says.
  if (!charset || !isText || isUtf8(body)) return { type, body: () => body }
  // A body function would stand for both forms of the key.
  return { type, body: attributes.type === 'bytes' ? body : () => decodeAll(new TextDecoder(charset), body) }
}

/** What hosts of raw files send for everything, what is sent for none, and what servers' tables have for `.ts`. */
const vagueTypes = new Set<string>([
  types.text,
  types.bytes,
  'binary/octet-stream',
  types.unknown,
  'video/mp2t',
  'text/vnd.trolltech.linguist',
  'text/vnd.qt.linguist',
])

function moduleType(stated: string, { pathname }: URL): string {
  const extension = posix.extname(pathname).toLowerCase()
  // Any other ending may be a script's (`/lodash.debounce`, `/get.php`), which must not become the string of its source.
  const isData = extension === '.txt' || extension === '.bin'
  const type = isData || !vagueTypes.has(stated) ? stated : (typeByExtension.get(extension) ?? types.unknown)
  // Node would open it as native code.
  return type === types.addon ? types.unknown : type
}
