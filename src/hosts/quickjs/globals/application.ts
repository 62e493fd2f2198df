// What the host does for an application beside what it does for any program.
import { invalid } from '../../../protocol/errors.ts'
import { type ResolvedModule, types } from '../../../protocol/messages.ts'
import { Tag } from '../../../protocol/tagged.ts'
import type { Budget } from '../budget.ts'
import type { HostCalls } from '../host-calls.ts'
import { isAbsent, type Resolver } from '../modules/catalog.ts'
import { asText, type HostFunctions } from './arguments.ts'

/** An application's files. */
export interface Files {
  /** The URL of the application's root. */
  readonly root: string
  read(url: string): Promise<ResolvedModule>
}

/** Vite's development client needs a socket and a page. This one has its exports, and never reloads anything. */
const viteClient = `import './env'
const ignore = () => {}
const methods = ['accept', 'acceptExports', 'decline', 'dispose', 'invalidate', 'off', 'on', 'prune', 'send']
export const createHotContext = () => ({ data: {}, ...Object.fromEntries(methods.map((name) => [name, ignore])) })
export const injectQuery = (url, query) =>
  /^[./]/.test(url) ? url.replace(/\\?|(?=#)|$/, (mark) => '?' + query + (mark && '&')) : url
export { ignore as updateStyle, ignore as removeStyle }
export class ErrorOverlay {}`

/** The URL of the root of the application that an entry belongs to. */
export function applicationRoot(entry: string, origin?: boolean | string): string {
  const hasUrl = typeof origin === 'string' && URL.canParse(origin)
  const path = hasUrl ? new URL(origin).pathname.replace(/\/?$/, '/') : '/'
  if (URL.canParse(entry) && new URL(entry).host !== '') return new URL(path, entry).href
  throw invalid("An application's entry", 'a URL such as loadline://app/main.js', entry)
}

/** The service, with a stand-in for Vite's development client. */
export function applicationResolver(service: Resolver, root: string): Resolver {
  return {
    originalPosition: (position) => service.originalPosition(position),
    resolveSync(request, options) {
      const module = service.resolveSync(request, options)
      const isViteClient = module.key.startsWith(root) && module.key.endsWith('/@vite/client')
      return isViteClient
        ? { ...module, type: types.javascript, body: Buffer.from(viteClient), compiled: undefined }
        : module
    },
  }
}

/** A file is charged to its guest once it has come, so no more than these are on their way together. */
const parallelReads = 4
const ignore = (): void => {}

/** Starts a `fetch`. The call's outcome is the file's bytes, or nothing if there is no such file. */
export function fetchFunction({ root, read }: Files, calls: HostCalls, budget: Budget): HostFunctions[string] {
  const lanes: Promise<unknown>[] = Array(parallelReads).fill(Promise.resolve())
  return (address, method) => {
    budget.guard(Tag.Url, asText(address))
    const url = new URL(address as string)
    url.hash = ''
    // A bundler turns the URL of a small file into a data: URL.
    if (!url.href.startsWith(root) && url.protocol !== 'data:') {
      throw new TypeError(`Cannot fetch ${url}: only files under ${root} can be read`)
    }
    if (method !== 'GET' && method !== 'HEAD') {
      throw new TypeError(`Cannot fetch ${url} with ${asText(method)}: use GET or HEAD`)
    }
    const reading = (lanes.shift() as Promise<unknown>).then(() => read(url.href))
    const bytes = reading.then(
      ({ body }) => (method === 'GET' && body) || new Uint8Array(),
      (error) => {
        if (isAbsent(error)) return undefined
        throw Object.assign(new TypeError(`Cannot fetch ${url}: ${error.message}`), { code: error.code })
      },
    )
    lanes.push(bytes.then(ignore, ignore))
    return { call: calls.later(bytes, (outcome) => outcome), url: url.href, type: contentType(url) }
  }
}

function contentType({ protocol, pathname }: URL): string {
  if (protocol === 'data:') return pathname.replace(/(;base64)?,.*/i, '') || 'text/plain'
  return (require('mrmime') as typeof import('mrmime')).lookup(pathname) ?? 'application/octet-stream'
}
