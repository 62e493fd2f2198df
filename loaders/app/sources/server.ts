import { types } from '../../../src/loader/index.ts'
import { denied, failure } from '../../errors.ts'
import { redirects } from '../../http/response.ts'
import { badOption, notFound, unreadable } from '../errors.ts'
import { encodePath } from '../origin.ts'
import { type Download, download } from './download.ts'
import type { AppFile, AppSource, Found } from './source.ts'

/** Vite's server runs a program on a GET of this path. */
const editorCommand = /(^|\/)__open-in-editor/i
const ownTypes = new Set<string>([types.json, types.commonjs, types.wasm])

/** The default timeout is under a request's own, so that the error can name the server. */
export function serverSource(server: string, timeout = 25_000): AppSource {
  if (!/^https?:\/\//i.test(server) || !URL.canParse(server)) {
    throw badOption(`server must be an http: or https: URL, not '${server}'`)
  }
  if (!Number.isInteger(timeout) || timeout <= 0 || timeout >= 2 ** 31) {
    throw badOption('timeout must be a whole number of milliseconds above 0')
  }
  const root = new URL(new URL(server).pathname.replace(/\/+(index\.html)?$|$/, '/'), server)
  /** The type is known only from an answer, and a module is asked for once however many others import it. */
  const modules = new Map<string, Promise<Found>>()

  async function ask(path: string, query: string): Promise<Found> {
    if (editorCommand.test(path)) throw denied(`/${path}`, 'it is no file, and makes the server start an editor.')
    const url = new URL(`./${encodePath(path)}${query}`, root)
    const answer = await download(url, path, timeout)
    const { status, headers } = answer
    if (redirects.has(status) && headers.location) return { movedTo: within(new URL(headers.location, url), path) }
    if (status === 404 || status === 410) return undefined
    if (status === 401 || status === 403) throw unreadable(path)
    if (status !== 200) throw failed(path, answer)
    const type = headers['content-type']?.split(';', 1)[0]?.trim().toLowerCase() ?? ''
    // This is the page that some servers send for every unknown path.
    if (type === 'text/html' && /\.(?!html?$)\w+$/i.test(path)) return undefined
    return fileOf(moduleType(type), answer.body, path, query)
  }

  /** The first read takes the bytes that came with the type. A later one follows a failure, and asks again. */
  function fileOf(type: string, body: Buffer | undefined, path: string, query: string): AppFile {
    async function read(): Promise<string | Uint8Array> {
      const held = body
      body = undefined
      if (held) return held
      const found = await ask(path, query)
      if (found && 'read' in found) return found.read()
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

  return {
    find(path, query) {
      const name = encodePath(path) + query
      const known = modules.get(name)
      if (known) return known
      const asking = ask(path, query)
      modules.set(name, asking)
      const drop = () => modules.delete(name)
      asking.then((found) => (found && 'read' in found && found.type === types.javascript) || drop(), drop)
      return asking
    },
    forget: () => modules.clear(),
  }
}

function moduleType(type: string): string {
  if (/^(text|application)\/(x-)?(java|ecma)script$/.test(type)) return types.javascript
  return ownTypes.has(type) ? type : types.unknown
}

function failed(path: string, { status, headers, body }: Download): Error {
  const detail = headers['content-type']?.startsWith('text/plain') ? body.toString('utf8', 0, 500).trim() : ''
  return failure('ERR_APP_SERVER', `The server answered '/${path}' with status ${status}. ${detail || 'See its log.'}`)
}
