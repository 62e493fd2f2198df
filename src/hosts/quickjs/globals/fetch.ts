import type { ResolvedModule } from '../../../protocol/messages.ts'
import { asCount, asText, type HostFunctions } from './arguments.ts'
import type { FetchOutcome } from './contract.ts'

/** An application's files. */
export interface Files {
  /** The URL of the application's root. */
  readonly root: string
  read(url: string): Promise<ResolvedModule>
}

type Result = { outcome: FetchOutcome; body?: Uint8Array | undefined } | { error: Error }

/** The host's half of `fetch`. A result waits here only until the guest's next job takes it. */
export class Fetches {
  /** Reads that have not ended. */
  pending = 0
  readonly #results = new Map<number, Result>()
  readonly #files: Files
  readonly #settled: (id: number) => void
  #lastId = 0

  constructor(files: Files, settled: (id: number) => void) {
    this.#files = files
    this.#settled = settled
  }

  readonly functions: HostFunctions = {
    startFetch: (url, method) => this.#start(new URL(asText(url)), asText(method)),
    fetchOutcome: (id) => {
      const result = this.#results.get(asCount(id))
      if (!result || 'outcome' in result) return result?.outcome
      this.#results.delete(asCount(id))
      throw result.error
    },
  }

  takeBody(id: number): Uint8Array | undefined {
    const result = this.#results.get(id)
    this.#results.delete(id)
    return result && 'body' in result ? result.body : undefined
  }

  #start(url: URL, method: string): number {
    url.hash = ''
    const { root } = this.#files
    // A bundler turns the URL of a small file into a data: URL.
    if (!url.href.startsWith(root) && url.protocol !== 'data:')
      throw new TypeError(`Cannot fetch ${url}: only files under ${root} can be read`)
    if (method !== 'GET' && method !== 'HEAD')
      throw new TypeError(`Cannot fetch ${url} with ${method}: use GET or HEAD`)
    const id = ++this.#lastId
    this.pending++
    void this.#read(url, method).then((result) => {
      this.pending--
      this.#results.set(id, result)
      this.#settled(id)
    })
    return id
  }

  async #read(address: URL, method: string): Promise<Result> {
    const url = address.href
    try {
      const { body } = await this.#files.read(url)
      const type = contentType(address)
      return { outcome: { url, status: 200, statusText: 'OK', type }, body: method === 'GET' ? body : undefined }
    } catch (thrown) {
      const { code, message } = thrown as NodeJS.ErrnoException
      const isAbsent = code === 'ERR_MODULE_NOT_FOUND' || code === 'ERR_UNSUPPORTED_DIR_IMPORT'
      if (isAbsent) return { outcome: { url, status: 404, statusText: 'Not Found' } }
      return { error: Object.assign(new TypeError(`Cannot fetch ${url}: ${message}`), { code }) }
    }
  }
}

function contentType({ protocol, pathname }: URL): string {
  if (protocol === 'data:') return pathname.replace(/(;base64)?,.*/i, '') || 'text/plain'
  return (require('mrmime') as typeof import('mrmime')).lookup(pathname) ?? 'application/octet-stream'
}
