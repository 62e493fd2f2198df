// One HTTP request and its response.
import type { IncomingMessage, ServerResponse } from 'node:http'
import {
  checkFrame,
  heartbeat,
  MessageReader,
  MessageWriter,
  messageLimits,
  messageType,
} from '../bridge/http-message.ts'
import { Kind } from '../protocol/frames.ts'
import type { Question, Reply } from './answerer.ts'
import { type Refusal, tooLarge } from './gate.ts'

const heartbeatMilliseconds = 1000
/** A body up to this size is copied, to be written together with its neighbours. */
const smallBody = 64 * 1024

export function sendText(response: ServerResponse, [status, text]: Refusal): void {
  response.writeHead(status, { 'content-type': 'text/plain', 'cache-control': 'no-store' }).end(`${text}\n`)
}

/** The request's frames, or why they are refused. It never settles for a request that is broken off. */
export function readQuestions(request: IncomingMessage): Promise<{ questions: Question[] } | { refusal: Refusal }> {
  return new Promise((resolve) => {
    const reader = new MessageReader(-1)
    const questions: Question[] = []
    let size = 0
    const refuse = (refusal: Refusal): void => {
      request.off('data', take)
      resolve({ refusal })
    }
    const take = (chunk: Buffer): void => {
      size += chunk.length
      try {
        if (size > messageLimits.requestBytes) refuse(tooLarge)
        else
          for (const [fields] of reader.read(chunk)) {
            if (questions.length === messageLimits.batchLength) throw new RangeError('it has too many frames')
            questions.push(checkFrame(fields, Kind.Resolve, Kind.Read))
          }
      } catch {
        refuse([400, `A request is up to ${messageLimits.batchLength} well-formed frames.`])
      }
    }
    request.on('data', take).on('end', () => {
      resolve(reader.isMidRecord ? { refusal: [400, 'The last frame is cut short.'] } : { questions })
    })
  })
}

/** Sends each reply as soon as `work` has it, so that a slow one holds up no other. */
export async function streamReplies(response: ServerResponse, work: (reply: Reply) => Promise<unknown>): Promise<void> {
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
