// A pool's thread calls the functions of its owner as if they were its own.
import { MessageChannel, parentPort, receiveMessageOnPort } from 'node:worker_threads'
import { type Remote, wrap } from 'comlink'
import { newWords } from '../../../protocol/plan.ts'
import { checkTime } from '../deadline.ts'
import type { HostFunction } from '../host-calls.ts'
import type { RunOptions } from '../options.ts'
import { pack, unpack } from '../values.ts'
import { fromCopy, type Greeting, type Owner, type Reply, type Setup } from './messages.ts'

const checkMilliseconds = 10

const calls = new MessageChannel()
const replies = new MessageChannel()
const bell = newWords(1)
let lastId = 0

parentPort?.postMessage({ port: calls.port2, replies: replies.port2, bell } satisfies Greeting, [
  calls.port2,
  replies.port2,
])

export const owner: Remote<Owner> = wrap<Owner>(calls.port1 as never)

/** The guest is in the middle of its call, so no promise could settle. */
function awaitReply(id: number): Reply {
  for (;;) {
    const rung = Atomics.load(bell, 0)
    const reply: Reply | undefined = receiveMessageOnPort(replies.port1)?.message
    // Any other is for a guest that was ended while it waited.
    if (reply?.id === id) return reply
    if (reply) continue
    Atomics.wait(bell, 0, rung, checkMilliseconds)
    checkTime()
  }
}

/** It returns a value or a promise, whichever the owner's function does. */
const hostFunction =
  (index: number): HostFunction =>
  (...args) => {
    const id = ++lastId
    const later = owner.call(id, index, pack(args, 'arguments'))
    const { copy } = awaitReply(id)
    return copy ? fromCopy(copy) : later.then((settled) => (settled ? fromCopy(settled) : new Promise(() => {})))
  }

async function fetchByOwner(request: Request): Promise<Response> {
  const { url, method, headers, redirect, signal } = request
  const id = ++lastId
  const body = request.body && (await request.arrayBuffer())
  signal.throwIfAborted()
  const abort = (): void => void owner.abortFetch(id)
  signal.addEventListener('abort', abort)
  const sent = await owner.fetch(id, { url, method, headers: [...headers], redirect, body })
  signal.removeEventListener('abort', abort)
  if (!('status' in sent)) return fromCopy(sent) as never
  // An abort then cancels the owner's stream.
  return new Response(sent.body?.pipeThrough(new TransformStream(), { signal }), sent)
}

export const remoteOptions = ({ options, hasFetch }: Setup): RunOptions => ({
  ...(unpack(options, undefined, hostFunction) as RunOptions),
  ...(hasFetch && { fetch: fetchByOwner }),
})
