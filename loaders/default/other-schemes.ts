import { type LoaderResult, types } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'

/** The result for a module that the host provides, if `specifier` names one. */
export function hostModule(specifier: string): LoaderResult | undefined {
  if (specifier.startsWith('host:')) return { key: specifier }
  const isPrefixed = specifier.startsWith('node:')
  // node:module takes milliseconds to load on a thread, and paths and URLs need not wait for it.
  if (!isPrefixed && /[:.\\]|^\//.test(specifier)) return undefined
  if (process.getBuiltinModule('node:module').isBuiltin(specifier))
    return { key: isPrefixed ? specifier : `node:${specifier}` }
  if (!isPrefixed) return undefined
  throw failure('ERR_UNKNOWN_BUILTIN_MODULE', `No such built-in module: ${specifier}. Check its spelling.`)
}

function dataModule({ href }: URL): LoaderResult {
  const [, header, content] = /^data:([^,#]*),([^#]*)/.exec(href) ?? []
  if (header === undefined || content === undefined) {
    throw failure('ERR_INVALID_URL', 'A data: URL needs a type, a comma and the content: data:text/javascript,...')
  }
  const type = /^\s*([\w.+-]+\/[\w.+-]+)\s*(?:;|$)/.exec(header)?.[1]?.toLowerCase() ?? types.unknown
  const body = () => {
    // A URL is ASCII, so each character here stands for one byte.
    const text = content.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)))
    return new Uint8Array(Buffer.from(text, /;\s*base64\s*$/i.test(header) ? 'base64' : 'latin1'))
  }
  return { key: href, type: type === 'application/javascript' ? types.javascript : type, body }
}

/** The result for a URL that is not a `file:` URL. */
export function nonFileModule(url: URL): LoaderResult {
  if (url.protocol === 'data:') return dataModule(url)
  const provided = hostModule(url.href)
  if (provided) return provided
  const isNetwork = url.protocol === 'http:' || url.protocol === 'https:'
  const advice = isNetwork ? `Add a loader that allows the host ${url.host}.` : 'Add a loader that handles them.'
  throw failure('ERR_UNSUPPORTED_ESM_URL_SCHEME', `No loader in the chain takes ${url.protocol} URLs. ${advice}`)
}
