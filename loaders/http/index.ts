import { defineLoader, type LoaderRequest, type LoaderResult, openDiskStore } from '../../src/loader/index.ts'
import { denied, failure } from '../errors.ts'
import { contentOf } from './content.ts'
import { Fetcher } from './fetcher.ts'
import { type HttpOptions, settingsOf } from './options.ts'
import { asRemote, isHttp, isRemote } from './remote.ts'

/** QuickJS gives this referrer to all code from `eval` and `new Function`, which a remote module may have made. */
const evaluatedCode = '<input>'

/**
 * Loads `http:` and `https:` modules from the listed hosts, and keeps them from importing anything local.
 *
 *     { use: 'loadline:http', options: { allow: ['esm.sh'], lock: './loadline.lock' } }
 */
export default defineLoader<HttpOptions>((options, _host, context) => {
  const fetcher = new Fetcher(settingsOf(options, context.base), openDiskStore(context))

  async function remoteModule(wanted: URL, { kind, attributes }: LoaderRequest): Promise<LoaderResult> {
    const { url, reply } = await fetcher.fetch(wanted).catch((error: NodeJS.ErrnoException) => {
      const isMissingForRequire = kind === 'require' && error.code === 'ERR_MODULE_NOT_FOUND'
      throw isMissingForRequire ? failure('MODULE_NOT_FOUND', error.message) : error
    })
    return { key: url.href + wanted.hash, ...contentOf(reply, attributes) }
  }

  return {
    async resolve(request, parent) {
      const { referrer, specifier } = request
      const url = urlOf(request)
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

function urlOf({ referrer, specifier }: LoaderRequest): URL | undefined {
  const base = referrer !== null && isHttp(referrer) && /^\.{0,2}\//.test(specifier) ? referrer : undefined
  if (URL.canParse(specifier, base)) return new URL(specifier, base)
  if (base || isHttp(specifier)) throw failure('ERR_INVALID_URL', `'${specifier}' is not a valid URL.`)
  return undefined
}

function refusal(specifier: string, referrer: string): Error {
  const who = referrer === evaluatedCode ? 'code from eval or new Function may be remote, so it' : 'a remote module'
  return denied(specifier, `${who} can import only http:, https: and data: URLs. An import map can give a name one.`)
}
