import { denied } from '../errors.ts'
import { isHttp } from './remote.ts'

const hostAndPort = /^(\[[\da-f:.]+\]|[^\s/\\:@?#*,[\]]+)(?::(\d+))?$/i

export const isHostAndPort = (entry: unknown): boolean =>
  typeof entry === 'string' && hostAndPort.test(entry) && URL.canParse(`http://${entry}`)

/** The hosts that may be reached. Both sides are compared as `URL` spells them. */
export class AllowList {
  /** A host alone stands for all its ports. */
  readonly #hosts: ReadonlySet<string>

  constructor(entries: readonly string[]) {
    this.#hosts = new Set(entries.map(normalise))
  }

  /** `from` is the URL that redirects to this one. */
  check(url: URL, from?: URL): void {
    const problem = this.#problemWith(url, from)
    if (!problem) return
    const shown = Object.assign(new URL(url), { username: '', password: '' })
    throw denied(shown.href, from ? `${from} redirects to it, and ${problem}` : problem)
  }

  #problemWith(url: URL, from: URL | undefined): string | undefined {
    if (!isHttp(url.href)) return 'it is not an http: or https: URL.'
    if (url.username || url.password) return "a module's URL may hold no user name or password."
    if (from?.protocol === 'https:' && url.protocol === 'http:') return 'it is not encrypted.'
    const withPort = `${url.hostname}:${url.port || (url.protocol === 'https:' ? 443 : 80)}`
    return this.#hosts.has(url.hostname) || this.#hosts.has(withPort) ? undefined : `${withPort} is not in allow.`
  }
}

function normalise(entry: string): string {
  const [, host, port] = hostAndPort.exec(entry) ?? []
  return new URL(`http://${host}`).hostname + (port ? `:${Number(port)}` : '')
}
