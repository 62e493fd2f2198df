// Our hooks' stand-ins on Node's hooks thread: see relay.ts.
import { MessagePort } from 'node:worker_threads'
import type { Context, HookName, Outcome } from './internals.ts'
import { type Question, type RelaySetup, type Reply, ring, withOwnSource } from './relay-messages.ts'

type Hook = (subject: string, context: Context, next: Next) => Promise<Outcome>
type Next = (subject: string, context: Context) => Promise<Outcome>

const waiting = new Map<number, (reply: Reply) => void>()
let setup: RelaySetup
let lastId = 0

export function initialize(given: RelaySetup): void {
  setup = given
  given.port.on('message', (reply: Reply) => waiting.get(reply.id)?.(reply)).unref()
  // The program's thread waits for Node's replies too, which are the messages that have a status.
  const { postMessage } = MessagePort.prototype
  MessagePort.prototype.postMessage = function (...args) {
    const result = postMessage.apply(this, args)
    if (args[0]?.status) ring(given.bell)
    return result
  }
}

async function ask(question: Question): Promise<Reply> {
  const { port, bell } = setup
  const reply = new Promise<Reply>((resolve) => waiting.set(question.id, resolve))
  // Node takes an idle hooks thread for a hook that never settles.
  port.ref()
  port.postMessage(question)
  ring(bell)
  await reply
  waiting.delete(question.id)
  if (waiting.size === 0) port.unref()
  return reply
}

const standIn =
  (name: HookName): Hook =>
  async (subject, context, next) => {
    if (Atomics.load(setup.isOpen, 0) === 0) return next(subject, context)
    const id = ++lastId
    const { parentURL, conditions, importAttributes, format, source } = context
    const cloneable = { parentURL: parentURL && String(parentURL), conditions, importAttributes, format, source }
    let reply = await ask({ id, name, subject, context: cloneable })
    let last: Promise<Outcome> | undefined
    while ('next' in reply) {
      const [nextSubject, changes] = reply.next
      last = next(nextSubject, changes ? { ...context, ...withBuffer(changes) } : context)
      const question = await last.then(
        (outcome) => ({ id, outcome: cloneableOf(outcome) }),
        (error) => ({ id, code: error?.code }),
      )
      // Node merges changes into the one context that all hooks share.
      if (changes) Object.assign(context, { format, source })
      reply = await ask(question)
    }
    if ('error' in reply) throw Object.assign(Object(reply.error), reply.fields)
    return 'outcome' in reply ? { ...withBuffer(reply.outcome), shortCircuit: true } : (last as Promise<Outcome>)
  }

const cloneableOf = ({ url, format, importAttributes, source, responseURL }: Outcome): Outcome =>
  withOwnSource({ url, format, importAttributes, source, responseURL })

/** A Buffer arrives as plain bytes. */
function withBuffer<Holder extends Pick<Outcome, 'source'>>(holder: Holder): Holder {
  return holder.source instanceof Uint8Array ? { ...holder, source: Buffer.from(holder.source.buffer) } : holder
}

export const resolve = standIn('resolve')
export const load = standIn('load')
