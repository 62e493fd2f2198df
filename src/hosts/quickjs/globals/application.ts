// What the host does for an application beside what it does for any program.
import { invalid } from '../../../protocol/errors.ts'
import { type ResolvedModule, types } from '../../../protocol/messages.ts'
import type { Resolver } from '../modules/catalog.ts'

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
  const path = typeof origin === 'string' ? new URL(origin).pathname.replace(/\/?$/, '/') : '/'
  if (URL.canParse(entry) && new URL(entry).host !== '') return new URL(path, entry).href
  throw invalid("An application's entry", 'a URL such as loadline://app/main.js', entry)
}

/** The service, with a stand-in for Vite's development client. */
export function applicationResolver(service: Resolver, root: string): Resolver {
  const replaced = (module: ResolvedModule): ResolvedModule =>
    module.key.startsWith(root) && module.key.endsWith('/@vite/client')
      ? { ...module, type: types.javascript, body: Buffer.from(viteClient), compiled: undefined }
      : module
  return {
    originalPosition: (position) => service.originalPosition(position),
    resolveSync: (request, options) => replaced(service.resolveSync(request, options)),
    resolve: (request, options) => service.resolve(request, options).then(replaced),
  }
}
