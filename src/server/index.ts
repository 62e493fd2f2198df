import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { headers, heartbeat, MessageWriter, messageType } from '../bridge/http-message.ts'
import { checkToken } from '../config/environment.ts'
import { findRoot } from '../files/packages.ts'
import { badArgument } from '../protocol/errors.ts'
import {
  allOptional,
  anyRule,
  checkOptions,
  type OptionRules,
  stringRule,
  stringsRule,
  wholeNumberRule,
} from '../protocol/options.ts'
import { serviceRules } from '../service/options.ts'
import type { ServiceOptions } from '../service/types.ts'
import { now, within } from '../system/clock.ts'
import { createAnswerer, type Reply } from './answerer.ts'
import { createGate, hostnameOf, isLoopback, type Refusal } from './gate.ts'

export interface ServerOptions extends Omit<ServiceOptions, 'prefetch' | 'shared'> {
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

const { prefetch: _, shared: __, ...chainRules } = serviceRules
const serverRules: OptionRules<ServerOptions> = {
  ...chainRules,
  ...allOptional({
    port: wholeNumberRule(0, 65_535),
    address: stringRule,
    // Its own check does not quote it.
    token: anyRule,
    allowHosts: [
      'an array of names such as modules.example.com',
      (hosts) => stringsRule[1](hosts) && (hosts as string[]).every(hostnameOf),
    ],
    renewAfter: ['a number of bytes', (bytes) => typeof bytes === 'number' && bytes > 0],
  }),
}

/** With more frames than this in flight, clients are sent to another replica. */
const maxOpenFrames = 8192
/** For a request to arrive, and for a client to take some of its response. */
const transferMilliseconds = 30_000
/** Longer than load balancers keep an idle connection, so that none is closed as it is reused. */
const idleMilliseconds = 75_000
const heartbeatMilliseconds = 1000
/** A body up to this size is copied, to be written together with its neighbours. */
const smallBody = 64 * 1024

/** Serves a chain over HTTP, to clients that name it as `{ remote }`. Settles once it listens. */
export async function serve(options: ServerOptions = {}): Promise<LoaderServer> {
  checkOptions(options, serverRules)
  const { port = 0, address = '127.0.0.1', token, allowHosts = [], renewAfter = 2 ** 27, ...chain } = options
  const admit = createGate(checkToken('token', token), allowHosts)
  if (token === undefined && address !== 'localhost' && !isLoopback(address)) {
    const advice = 'Set LOADLINE_TOKEN for the command, or pass `token` to serve()'
    throw badArgument(`Other machines could reach ${JSON.stringify(address)}, so it needs a token. ${advice}`)
  }
  const root = chain.root ?? findRoot(process.cwd())
  if (!root) throw badArgument(`${process.cwd()} holds the home folder, so it is served only as \`root\` (--root)`)
  const answerer = createAnswerer({ ...chain, root }, renewAfter)
  let openFrames = 0
  let closing: Promise<void> | undefined

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (closing) return sendText(response.setHeader('connection', 'close'), [503, 'This server is shutting down.'])
    // A load balancer's check has no token, and any name.
    const isCheck = request.url === '/health' && (request.method === 'GET' || request.method === 'HEAD')
    if (isCheck) return sendText(response, [200, 'ok'])
    const read = await admit(request)
    if ('refusal' in read) return sendText(response, read.refusal)
    if (openFrames >= maxOpenFrames) return sendText(response, [503, 'This server is too busy.'])

    const maxAge = Number(request.headers[headers.maxAge])
    const notBefore = maxAge >= 0 ? now() - maxAge : 0
    const finish = headers.finish in request.headers
    openFrames += read.questions.length
    await streamReplies(response, (reply) =>
      Promise.all(
        read.questions.map((frame) => answerer.answer(frame, finish, notBefore, reply).then(() => openFrames--)),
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

/** A server that listens everywhere is reached from this machine on loopback. */
function urlOf({ address, family, port }: AddressInfo): string {
  if (address === '0.0.0.0' || address === '::') return `http://127.0.0.1:${port}`
  return `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`
}

function sendText(response: ServerResponse, [status, text]: Refusal): void {
  response.writeHead(status, { 'content-type': 'text/plain', 'cache-control': 'no-store' }).end(`${text}\n`)
}

/** Sends each reply as soon as `work` has it, so that a slow one holds up no other. */
async function streamReplies(response: ServerResponse, work: (reply: Reply) => Promise<unknown>): Promise<void> {
  const writer = new MessageWriter()
  const ready: Uint8Array[] = []
  const flush = (): void => {
    if (ready.length > 0) response.write(Buffer.concat(ready.splice(0)))
  }
  // The last one keeps nginx from collecting the response.
  response.writeHead(200, { 'content-type': messageType, 'cache-control': 'no-store', 'x-accel-buffering': 'no' })
  const pulse = setInterval(() => response.write(heartbeat()), heartbeatMilliseconds)
  await work((frame, body) => {
    if (ready.push(writer.record(frame, body)) === 1) setImmediate(flush)
    if (!body) return
    if (body.length <= smallBody) ready.push(body)
    else {
      flush()
      response.write(body)
    }
  })
  clearInterval(pulse)
  response.end(Buffer.concat(ready.splice(0)))
}
