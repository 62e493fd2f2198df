// The hop that stands for a chain that `loadline serve` runs.
import type { ClientRequest, IncomingMessage } from 'node:http'
import { isAbsolute } from 'node:path'
import { headers, messageType } from '../../bridge/http-message.ts'
import { fact, namesIn } from '../../files/basis.ts'
import { pathOfKey } from '../../files/paths.ts'
import { askOf } from '../../protocol/call.ts'
import { describeRequest, LoaderError, quote } from '../../protocol/errors.ts'
import { Kind, type ResultFrame, type Send } from '../../protocol/frames.ts'
import type { Remote } from '../../protocol/plan.ts'
import { now } from '../../system/clock.ts'
import { failureFrame, type Hop, LinkClient } from '../link.ts'
import type { Realm } from '../realm.ts'
import { Batch, type Question, type Trouble } from './batch.ts'
import { createRacer } from './race.ts'

/** It ends the local chain, so it asks no parent. */
export function connect(realm: Realm, remote: Remote, index: number): Hop {
  const { activity, bodies, context } = realm
  const ask = transportTo(remote, realm)
  const send: Send = (frame) => {
    // Any other could reach only one replica. Each looks at the files for itself.
    if (frame[0] !== Kind.Resolve && frame[0] !== Kind.Read) return
    const task = activity.begin(index, frame[7], frame[0] === Kind.Read)
    ask({
      frame,
      answer(reply, body) {
        activity.end(task)
        if (reply[0] === Kind.Result) reply[8] = body ? basisHere(reply) : ''
        client.receive(reply, body)
      },
      fail({ code, problem, cause }) {
        const message = `The server ${quote(remote.url)} ${problem} (asked for ${describeRequest(askOf(frame).call)})`
        this.answer(failureFrame(frame[1], new LoaderError(message, { code, cause, loader: remote.url })), undefined)
      },
    })
  }
  /** A server only names a body's side files. They are on this disk too if it runs on this machine. */
  function basisHere([, , , key, , , , , sideFiles]: ResultFrame): string {
    const names = [pathOfKey(key) ?? [], namesIn(sideFiles)].flat()
    return names.map((name) => (isAbsolute(name) ? context.disk.basisOf([name]) : fact(name))).join('')
  }
  const client = new LinkClient(bodies, send)
  return client.resolve
}

/** How long a request is tried again, from its first failure. */
const retryMilliseconds = 5000
const longestPause = 500
/** A server that is at work says so every second. */
const silenceMilliseconds = 10_000
/** Below a server's own limit, so that it is the client that closes an idle connection. */
const idleMilliseconds = 4000

const unavailable = (problem: string, cause?: unknown): Trouble => ({ code: 'ERR_REMOTE_UNAVAILABLE', problem, cause })
const unreadable = (why: string): Trouble => ({ code: 'ERR_REMOTE_PROTOCOL', problem: `cannot be understood: ${why}` })

const refusals: Record<number, Trouble> = {
  401: { code: 'ERR_REMOTE_REFUSED', problem: 'wants its token. Give the right one as `token` or in LOADLINE_TOKEN' },
  403: { code: 'ERR_REMOTE_REFUSED', problem: 'does not answer to that name. Start it with --allow-host' },
  413: { code: 'ERR_LIMIT_EXCEEDED', problem: 'refuses a request of this size' },
  415: unreadable('it speaks another version of the protocol. Use the same loadline at both ends'),
}

/** Carries frames to a server. Those of one turn of the event loop share a POST, and no POST waits for another. */
function transportTo({ url, token, isWholeChain }: Remote, { outside }: Realm): (question: Question) => void {
  const http = process.getBuiltinModule(url.startsWith('https:') ? 'node:https' : 'node:http')
  const agent = new http.Agent({ keepAlive: true, timeout: idleMilliseconds, maxSockets: 256 })
  const race = createRacer()
  const waiting: Question[] = []
  /** No replica may answer with what it made before this. */
  let changedAt: number | undefined
  outside.add({
    tell(frame) {
      if (frame[0] === Kind.Invalidate && frame[1]) changedAt = now()
    },
  })

  function ask(question: Question): void {
    if (waiting.push(question) > 1) return
    setImmediate(() => {
      while (waiting.length > 0) post(new Batch(waiting))
    })
  }

  function post(batch: Batch): void {
    const abandon = (trouble: Trouble): void => {
      for (const question of batch.takeUnanswered()) retryOrFail(question, trouble)
    }

    function send(): ClientRequest {
      const request = http.request(url, {
        method: 'POST',
        agent: agent,
        timeout: silenceMilliseconds,
        headers: {
          'content-type': messageType,
          ...(token && { authorization: `Bearer ${token}` }),
          ...(isWholeChain && { [headers.finish]: '1' }),
          ...(changedAt !== undefined && { [headers.maxAge]: Math.floor(now() - changedAt) }),
        },
      })
      request.on('timeout', () => {
        abandon(unavailable(`was silent for ${silenceMilliseconds} ms`))
        request.destroy()
      })
      return request.end(batch.message)
    }

    function read(response: IncomingMessage): void {
      const stop = (trouble: Trouble): void => {
        abandon(trouble)
        response.destroy()
      }
      const trouble = troubleWith(response)
      if (trouble) stop(trouble)
      response.on('data', (chunk: Buffer) => {
        try {
          batch.receive(chunk)
        } catch (error) {
          stop(unreadable((error as Error).message))
        }
      })
      response.on('close', () => abandon(unavailable('broke off its answer')))
    }

    race(send).then(read, (error) => abandon(unavailable(`cannot be reached: ${error.message}`, error)))
  }

  /** A frame says all that there is to know, so it can be put to another replica. */
  function retryOrFail(question: Question, trouble: Trouble): void {
    question.retries ??= { count: 0, since: now() }
    const { retries } = question
    if (trouble.code !== 'ERR_REMOTE_UNAVAILABLE' || now() - retries.since > retryMilliseconds) question.fail(trouble)
    else setTimeout(() => ask(question), Math.min(5 * 2 ** retries.count++, longestPause))
  }

  return ask
}

/** Nothing that the server wrote is quoted, as it could repeat the token. Redirects are not followed, for the same sake. */
function troubleWith({ statusCode: status = 0, headers }: IncomingMessage): Trouble | undefined {
  if (status >= 502 && status <= 504) return unavailable(`is not available: status ${status}`)
  if (status !== 200) return refusals[status] ?? unreadable(`it answered with status ${status}`)
  return headers['content-type'] === messageType ? undefined : unreadable('it is not `loadline serve`')
}
