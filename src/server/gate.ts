import { createHash, timingSafeEqual } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import { isIP } from 'node:net'
import { messageLimits, messageType } from '../bridge/http-message.ts'

export type Refusal = readonly [status: number, reason: string]

export const tooLarge: Refusal = [413, `A request may have ${messageLimits.requestBytes} bytes.`]

const digestOf = (text: string): Buffer => createHash('sha256').update(text).digest()

export const isLoopback = (address: string): boolean =>
  address === '::1' || (isIP(address) === 4 && address.startsWith('127.'))

/** The name in a Host header, in its normal form and without a port. */
export function hostnameOf(host: string): string | undefined {
  if (!/^[\w.:[\]-]+$/.test(host) || !URL.canParse(`http://${host}`)) return undefined
  return new URL(`http://${host}`).hostname.replace(/^\[|\]$/g, '')
}

/** Decides from its head whether a request is answered. */
export class Gate {
  readonly #credential: Buffer | undefined
  readonly #hosts: ReadonlySet<string | undefined>

  constructor(token: string | undefined, hosts: readonly (string | undefined)[]) {
    this.#credential = token === undefined ? undefined : digestOf(`Bearer ${token}`)
    this.#hosts = new Set(['localhost', ...hosts])
  }

  refusal(request: IncomingMessage): Refusal | undefined {
    const { headers, method } = request
    if (headers.origin !== undefined || Object.keys(headers).some((name) => name.startsWith('sec-fetch-'))) {
      return [403, 'Requests from browsers are refused.']
    }
    if (!this.#isOwnHost(request)) return [403, 'This server does not answer to that name. See --allow-host.']
    if (this.#credential && !timingSafeEqual(this.#credential, digestOf(headers.authorization ?? ''))) {
      return [401, 'The token is missing or wrong.']
    }
    if (method !== 'POST') return [405, 'This server takes POST from loadline, and GET /health.']
    if (headers['content-type'] !== messageType) return [415, `The content type must be ${messageType}.`]
    return Number(headers['content-length']) > messageLimits.requestBytes ? tooLarge : undefined
  }

  /** A page can point a name of its own at this machine, and then sends that name. */
  #isOwnHost({ headers, socket }: IncomingMessage): boolean {
    const name = hostnameOf(headers.host ?? '')
    if (name === undefined) return false
    return this.#hosts.has(name) || isLoopback(name) || name === socket.localAddress?.replace(/^::ffff:/, '')
  }
}
