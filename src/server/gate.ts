// Decides whether a request is answered: from its head, and then from its body.
import { hash, timingSafeEqual } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import { isIP } from 'node:net'
import { checkFrame, MessageReader, messageLimits, messageType } from '../bridge/http-message.ts'
import { Kind } from '../protocol/frames.ts'
import type { Question } from './answerer.ts'

export type Refusal = readonly [status: number, reason: string]

const tooLarge: Refusal = [413, `A request may have ${messageLimits.requestBytes} bytes.`]
const malformed: Refusal = [400, `A request is up to ${messageLimits.batchLength} well-formed frames.`]

const digestOf = (text: string): Buffer => hash('sha256', text, 'buffer')

export const isLoopback = (address: string): boolean =>
  address === '::1' || (isIP(address) === 4 && address.startsWith('127.'))

/** The name in a Host header, in its normal form and without a port. */
export function hostnameOf(host: string): string | undefined {
  if (!/^[\w.:[\]-]+$/.test(host) || !URL.canParse(`http://${host}`)) return undefined
  return new URL(`http://${host}`).hostname.replace(/^\[|\]$/g, '')
}

type Admission = { questions: Question[] } | { refusal: Refusal }

/** Gives a request's frames, or why it is refused. */
export function createGate(token: string | undefined, names: readonly string[]) {
  const credential = token === undefined ? undefined : digestOf(`Bearer ${token}`)
  const hosts = new Set(['localhost', ...names.map(hostnameOf)])

  function refusalOfHead(request: IncomingMessage): Refusal | undefined {
    const { headers, method } = request
    if (headers.origin !== undefined || Object.keys(headers).some((name) => name.startsWith('sec-fetch-'))) {
      return [403, 'Requests from browsers are refused.']
    }
    if (!isOwnHost(request)) return [403, 'This server does not answer to that name. See --allow-host.']
    if (credential && !timingSafeEqual(credential, digestOf(headers.authorization ?? ''))) {
      return [401, 'The token is missing or wrong.']
    }
    if (method !== 'POST') return [405, 'This server takes POST from loadline, and GET /health.']
    if (headers['content-type'] !== messageType) return [415, `The content type must be ${messageType}.`]
    return Number(headers['content-length']) > messageLimits.requestBytes ? tooLarge : undefined
  }

  /** A page can point a name of its own at this machine, and then sends that name. */
  function isOwnHost({ headers, socket }: IncomingMessage): boolean {
    const name = hostnameOf(headers.host ?? '')
    if (name === undefined) return false
    return hosts.has(name) || isLoopback(name) || name === socket.localAddress?.replace(/^::ffff:/, '')
  }

  return async (request: IncomingMessage): Promise<Admission> => {
    const refusal = refusalOfHead(request)
    return refusal ? { refusal } : readQuestions(request)
  }
}

async function readQuestions(request: IncomingMessage): Promise<Admission> {
  const reader = new MessageReader(-1)
  const questions: Question[] = []
  let size = 0
  try {
    // A refusal needs the connection.
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      size += chunk.length
      if (size > messageLimits.requestBytes) return { refusal: tooLarge }
      for (const [fields] of reader.read(chunk)) {
        if (questions.length === messageLimits.batchLength) return { refusal: malformed }
        questions.push(checkFrame(fields, Kind.Resolve, Kind.Read))
      }
    }
    return reader.isMidRecord ? { refusal: [400, 'The last frame is cut short.'] } : { questions }
  } catch {
    return { refusal: malformed }
  } finally {
    request.resume()
  }
}
