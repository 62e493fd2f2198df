// One request of a guest's `fetch`, with no redirect followed. The guest gets the whole response at once.
import { Tag } from '../../../../protocol/tagged.ts'
import { Slots } from '../../../../system/slots.ts'
import type { Reply } from '../../guest/web/parts.ts'
import { isAbsent } from '../../modules/catalog.ts'
import type { Files } from '../application.ts'
import { asBytes, asList, asText, type Guest, type HostFunctions } from '../arguments.ts'
import { toParcel } from './parcel.ts'

/** A file is charged to its guest once it has come, so no more than these are on their way together. */
const parallelReads = 4
/** Each may take one of the process's sockets. */
const parallelRequests = 16
const chunkWeight = 256

function contentType({ protocol, pathname }: URL): string {
  if (protocol === 'data:') return pathname.replace(/(;base64)?,.*/i, '') || 'text/plain'
  return (require('mrmime') as typeof import('mrmime')).lookup(pathname) ?? 'application/octet-stream'
}

async function readFile(files: Files, url: URL, method: string): Promise<Reply> {
  if (method !== 'GET' && method !== 'HEAD') throw new Error(`use GET or HEAD, not ${method}`)
  try {
    const { body } = await files.read(url.href)
    const content = method === 'GET' ? new Uint8Array(body ?? []).buffer : null
    return { status: 200, statusText: 'OK', headers: [['content-type', contentType(url)]], content }
  } catch (error) {
    if (isAbsent(error as Error)) return { status: 404, statusText: 'Not Found', headers: [], content: null }
    throw error
  }
}

function failToFetch(url: URL, thrown: unknown): never {
  const { message = thrown, cause, code = cause?.code } = Object(thrown)
  throw Object.assign(new TypeError(`Cannot fetch ${url}: ${message}`), typeof code === 'string' && { code })
}

export function fetchFunctions({ budget, calls, files, fetch: hostFetch }: Guest): HostFunctions {
  const reads = new Slots(parallelReads)
  const requests = new Slots(parallelRequests)

  /** A body is paid for as it comes, after any decompression. */
  async function readAll(body: ReadableStream<Uint8Array>, signal: AbortSignal): Promise<ArrayBuffer> {
    const chunks: Uint8Array[] = []
    let held = 0
    function write(chunk: Uint8Array): void {
      const weight = 2 * chunk.length + chunkWeight
      budget.hold(weight, 'keep a response')
      held += weight
      chunks.push(chunk)
    }
    try {
      await body.pipeTo(new WritableStream({ write }), { signal })
      const { buffer, byteOffset, length } = Buffer.concat(chunks)
      return buffer.byteLength === length ? buffer : buffer.slice(byteOffset, byteOffset + length)
    } finally {
      budget.release(held)
    }
  }

  async function request(url: URL, init: RequestInit, signal: AbortSignal): Promise<Reply> {
    const send = url.protocol === 'data:' ? fetch : /^https?:$/.test(url.protocol) && hostFetch
    if (!send) {
      if (hostFetch) throw new Error('only http:, https: and data: URLs can be fetched')
      throw new Error(files ? `only files under ${files.root} can be read` : 'the host has given this program no fetch')
    }
    const response = await send(new Request(url, { ...init, redirect: 'manual', signal }))
    if (typeof response?.status !== 'number') throw new Error("the host's fetch gave no Response")
    const { status, statusText, headers, body } = response
    return { status, statusText, headers: [...headers], content: body && (await readAll(body, signal)) }
  }

  return {
    fetch(address, name, pairs, content) {
      budget.guard(Tag.Url, asText(address))
      const [url, method] = [new URL(address as string), asText(name)]
      const headers = asList(pairs).map((pair) => asList(pair).map(asText) as [string, string])
      const body = content === null ? null : (asBytes(content) as BodyInit)
      // A bundler turns the URL of a small file into a data: URL.
      const start = (signal: AbortSignal): Promise<Reply> =>
        files && (url.href.startsWith(files.root) || url.protocol === 'data:')
          ? reads.use(() => readFile(files, url, method), signal)
          : requests.use(() => request(url, { method, headers, body }, signal), signal)
      return calls.work((signal) => start(signal).catch((error) => failToFetch(url, error)), toParcel)
    },

    abortFetch: (call) => calls.cancel(Number(call)),
  }
}
