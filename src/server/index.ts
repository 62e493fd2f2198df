import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { checkToken } from '../config/token.ts'
import { findRoot } from '../files/packages.ts'
import { badArgument, invalid } from '../protocol/errors.ts'
import { headers } from '../protocol/http-message.ts'
import type { ServiceOptions } from '../service/types.ts'
import { within } from '../system/clock.ts'
import { Answerer } from './answerer.ts'
import { readQuestions, sendText, streamReplies } from './conversation.ts'
import { Freshness } from './freshness.ts'
import { Gate, hostnameOf, isLoopback } from './gate.ts'

export interface ServerOptions extends Omit<ServiceOptions, 'prefetch'> {
  /** Default 0, which picks a free one. */
  port?: number
  /** The address to listen on. Default 127.0.0.1. Any but a loopback address needs a `token`. */
  address?: string
  /** The secret that clients must send. */
  token?: string
  /** Names by which clients reach this server, such as a proxy's. Its own address and localhost always do. */
  allowHosts?: readonly string[]
  /** Bytes of requests and bodies after which an instance of the chain is replaced. Default 128 MiB. */
  renewAfter?: number
}

export interface LoaderServer extends AsyncDisposable {
  /** For `{ remote }`. */
  readonly url: string
  /** Stops listening, answers the requests in flight, and ends the loaders. */
  close(): Promise<void>
}

/** With more frames than this in flight, clients are sent to another replica. */
const maxOpenFrames = 8192
/** For a request to arrive, and for a client to take some of its response. */
const transferMilliseconds = 30_000
/** Longer than load balancers keep an idle connection, so that none is closed as it is reused. */
const idleMilliseconds = 75_000

/** Serves a chain over HTTP, to clients that name it as `{ remote }`. Settles once it listens. */
export async function serve(options: ServerOptions = {}): Promise<LoaderServer> {
  const { port = 0, address = '127.0.0.1', token, allowHosts = [], renewAfter = 2 ** 27, ...chain } = options
  const gate = new Gate(checkToken('token', token), checkHosts(allowHosts))
  if (!(renewAfter > 0)) throw invalid('renewAfter', 'a number of bytes', renewAfter)
  if (token === undefined && address !== 'localhost' && !isLoopback(address)) {
    const advice = 'Set LOADLINE_TOKEN for the command, or pass `token` to serve()'
    const message = `Other machines could reach ${JSON.stringify(address)}, so it needs a token. ${advice}`
    throw badArgument(message)
  }
  const answerer = new Answerer({ ...chain, root: chain.root ?? findRoot(process.cwd()) }, renewAfter)
  let openFrames = 0
  let closing: Promise<void> | undefined

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (closing) return sendText(response.setHeader('connection', 'close'), [503, 'This server is shutting down.'])
    // A load balancer's check has no token, and any name.
    const isCheck = request.url === '/health' && (request.method === 'GET' || request.method === 'HEAD')
    if (isCheck) return sendText(response, [200, 'ok'])
    const refusal = gate.refusal(request)
    const read = refusal ? { refusal } : await readQuestions(request)
    if ('refusal' in read) return sendText(response, read.refusal)
    if (openFrames >= maxOpenFrames) return sendText(response, [503, 'This server is too busy.'])

    const arrivedAt = Date.now()
    const maxAge = Number(request.headers[headers.maxAge])
    const demand = {
      arrivedAt,
      notBefore: maxAge >= 0 ? arrivedAt - maxAge : 0,
      freshness: new Freshness(answerer.root),
    }
    const finish = headers.finish in request.headers
    openFrames += read.questions.length
    await streamReplies(response, (reply) =>
      Promise.all(
        read.questions.map((frame) => answerer.answer(frame, finish, demand, reply).then(() => openFrames--)),
      ),
    )
  }

  const timeouts = { requestTimeout: transferMilliseconds, keepAliveTimeout: idleMilliseconds }
  const server = createServer({ ...timeouts, connectionsCheckingInterval: 5000 }, (request, response) => {
    response.on('close', () => closing && server.closeIdleConnections())
    void handle(request, response)
  })
  await once(server.setTimeout(transferMilliseconds).listen(port, address), 'listening')
  answerer.warm()

  async function drain(): Promise<void> {
    await within(answerer.timeout, new Promise((resolve) => server.close(resolve)))
    server.closeAllConnections()
    await answerer.close()
  }
  function close(): Promise<void> {
    closing ??= drain()
    return closing
  }
  return { url: urlOf(server.address() as AddressInfo), close, [Symbol.asyncDispose]: close }
}

function checkHosts(hosts: readonly string[]): string[] {
  if (!Array.isArray(hosts)) throw invalid('allowHosts', 'an array of names', hosts)
  return hosts.map((host) => {
    const name = hostnameOf(host)
    if (name === undefined) throw invalid('An allowed host', 'a name such as modules.example.com', host)
    return name
  })
}

/** A server that listens everywhere is reached from this machine on loopback. */
function urlOf({ address, family, port }: AddressInfo): string {
  if (address === '0.0.0.0' || address === '::') return `http://127.0.0.1:${port}`
  return `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`
}
