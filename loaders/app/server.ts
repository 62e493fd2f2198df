import { BoundedMap, limits, remember, types } from '../../src/loader/index.ts'
import { denied, failure } from '../errors.ts'
import {
  contentTypeOf,
  createClient,
  isMissing,
  isSuccess,
  type Reply,
  redirectOf,
  rememberedBytes,
  usualTimeout,
  weightOf,
} from '../http-client.ts'
import { encodePath } from './origin.ts'
import { type AppFile, type AppSource, type Found, notFound, tooLarge, unreadable } from './source.ts'

/** Vite's server runs a program on a GET of this path. */
const editorCommand = /(^|\/)__open-in-editor/i
/** Servers answer a missing file with index.html where the request accepts `text/html` or anything at all. */
const accept = 'text/*, application/*, image/*, font/*, audio/*, video/*, model/*'
const moduleTypes = new Set<string>([types.javascript, types.json, types.commonjs, types.wasm])

export function serverSource(server: string, timeout = usualTimeout): AppSource {
  const root = new URL(new URL(server).pathname.replace(/\/+(index\.html)?$|$/, '/'), server)
  const client = createClient({ timeout, maxSize: limits.bodySize, isDirect: true })
  /** The type is known only from an answer, and a module is asked for once however many others import it. */
  const modules = new BoundedMap<string, Promise<Found>>(rememberedBytes)

  async function ask(path: string, query: string): Promise<Found> {
    if (editorCommand.test(path)) throw denied(`/${path}`, 'it is no file, and makes the server start an editor.')
    const url = new URL(`./${encodePath(path)}${query}`, root)
    const problem = `The server at ${url.origin} did not send '/${path}'`
    const reply = await client.get(
      url,
      { accept },
      {
        tooLarge: () => tooLarge(path),
        tooSlow: () => failure('ERR_LOADER_TIMEOUT', `${problem} within ${timeout} ms.`),
        unreachable: (reason) => failure('ERR_APP_SERVER', `${problem} (${reason}). Check that it is running.`),
      },
    )
    const target = redirectOf(reply, url)
    if (target) return { movedTo: within(target, path) }
    if (isMissing(reply)) throw notFound(path)
    if (reply.status === 401 || reply.status === 403) throw unreadable(path)
    if (!isSuccess(reply)) throw failed(path, reply)
    const { type, charset } = contentTypeOf(reply)
    modules.weigh(encodePath(path) + query, weightOf(reply, url.href))
    // This is the page that some servers send for every unknown path.
    if (type === 'text/html' && /\.(?!html?$)\w+$/i.test(path)) throw notFound(path)
    return { ...fileOf(moduleTypes.has(type) ? type : types.unknown, reply.body, path, query), charset }
  }

  /** The first read takes the bytes that came with the type. A later one follows a failure, and asks again. */
  function fileOf(type: string, body: Buffer | undefined, path: string, query: string): AppFile {
    async function read(): Promise<string | Uint8Array> {
      const held = body
      body = undefined
      if (held) return held
      const found = await ask(path, query)
      if ('read' in found) return found.read()
      throw notFound(path)
    }
    return { type, read }
  }

  function within(target: URL, path: string): string {
    if (target.origin === root.origin && target.pathname.startsWith(root.pathname)) {
      return `./${target.pathname.slice(root.pathname.length)}${target.search}`
    }
    throw denied(`/${path}`, `the server redirects it to ${target.origin}${target.pathname}, outside the application.`)
  }

  const isModule = (found: Found) => 'read' in found && found.type === types.javascript
  return {
    find: (path, query) => remember(modules, encodePath(path) + query, () => ask(path, query), isModule),
    forget: () => modules.clear(),
  }
}

function failed(path: string, { status, headers, body }: Reply): Error {
  const detail = headers['content-type']?.startsWith('text/plain') ? body.toString('utf8', 0, 500).trim() : ''
  return failure('ERR_APP_SERVER', `The server answered '/${path}' with status ${status}. ${detail || 'See its log.'}`)
}
