// The hooks of `module.register` run on a thread of Node's, and before Node 22.15 there are no others. Ours are only
// stand-ins there. They ask this thread, which has the one service, and answers also while Node keeps it waiting.
import { MessageChannel, MessagePort, receiveMessageOnPort, Worker } from 'node:worker_threads'
import { newWords } from '../../protocol/plan.ts'
import { Patches } from '../../system/patches.ts'
import { brokenReliance } from '../../system/reliance.ts'
import {
  type Context,
  type HookName,
  type ImportHooks,
  Module,
  type Outcome,
  ownFolder,
  type Steps,
} from './internals.ts'
import { type Question, type RelaySetup, type Reply, ring, withOwnSource } from './relay-messages.ts'

/** Node's handle on its hooks thread. */
interface HooksThread {
  postMessage(request: Request, transferList?: unknown): void
  /** The reply to a request for which this thread blocks, once it has come. */
  receiveMessageSync(): unknown
}

interface Request {
  method: HookName | 'register'
  args: unknown[]
  /** Takes the reply, unless this thread is going to block. */
  port?: MessagePort
}

/** What all the relays of a thread share, also those of another copy of this package. */
interface Switchboard {
  readonly bell: Int32Array
  /** Each answers the questions that are waiting for it. */
  readonly relays: (() => void)[]
}

const switchboardKey = Symbol.for('loadline.relays')
/** How often a blocked thread looks for a reply that did not ring. */
const checkMilliseconds = 20

/** `isAlone`: there are no other hooks yet, so that the thread need not hear of what ours answer by themselves. */
export function relay(hooks: ImportHooks, isAlone: boolean, register = Module.register): void {
  const known = Reflect.get(Module, switchboardKey) as Switchboard | undefined
  const board = known ?? { bell: newWords(1), relays: [] }
  const { port1: port, port2 } = new MessageChannel()
  const data: RelaySetup = { port: port2, bell: board.bell, isOpen: newWords(1) }
  // Each relay has an instance of its own.
  const standIns = `${ownFolder}hooks-thread.js?${board.relays.length}`
  const start = (): void => register(standIns, { data, transferList: [port2] })
  if (known) start()
  else {
    takeOverWaiting(observe(start), board, isAlone ? hooks : undefined)
    Object.defineProperty(Module, switchboardKey, { value: board })
  }

  const replyTo = answering(hooks)
  const answer = (question: Question): void => port.postMessage(replyTo(question))
  port.on('message', answer).unref()
  board.relays.push(() => {
    for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) answer(next.message)
  })
  Atomics.store(data.isOpen, 0, 1)
}

interface Observed {
  thread?: HooksThread
  /** The word through which the thread wakes this one, if it has only just been started. */
  lock?: Int32Array
}

/** What Node shows of its hooks thread, by the messages that it posts during `action`. */
function observe(action: () => void): Observed {
  const seen: Observed = {}
  const patches = new Patches()
  const { postMessage: toWorker } = Worker.prototype
  const { postMessage: toPort } = MessagePort.prototype
  patches.set(Worker.prototype, 'postMessage', function (this: Worker, ...args) {
    seen.thread = this as unknown as HooksThread
    toWorker.apply(this, args)
  })
  patches.set(MessagePort.prototype, 'postMessage', function (this: MessagePort, ...args) {
    const lock: unknown = args[0]?.workerData?.lock
    if (lock instanceof SharedArrayBuffer) seen.lock = new Int32Array(lock)
    return toPort.apply(this, args)
  })
  const starts = process.getBuiltinModule('node:diagnostics_channel').channel('worker_threads')
  const onStart = (message: unknown): void => {
    seen.thread = (message as { worker: HooksThread }).worker
  }
  starts.subscribe(onStart)
  try {
    action()
  } finally {
    starts.unsubscribe(onStart)
    patches.undo()
  }
  return seen
}

function takeOverWaiting({ thread, lock }: Observed, { bell, relays }: Switchboard, onlyHooks?: ImportHooks): void {
  if (typeof thread?.receiveMessageSync !== 'function') {
    throw brokenReliance('Node no longer asks its hooks thread through a Worker with `receiveMessageSync`')
  }
  const receive = thread.receiveMessageSync.bind(thread)
  const post = thread.postMessage.bind(thread)
  let reply: unknown

  thread.postMessage = (request, transferList) => {
    if (request.method === 'register') onlyHooks = undefined
    if (onlyHooks && lock && request.port && answerHere(onlyHooks, request, request.port)) ring(lock)
    else post(request, transferList)
    // Node would block next. This waits in its stead, so that it finds its reply at once.
    while (!request.port && !reply) {
      const rings = Atomics.load(bell, 0)
      for (const answerAll of relays) answerAll()
      reply = receive()
      if (!reply) Atomics.wait(bell, 0, rings, checkMilliseconds)
    }
  }
  thread.receiveMessageSync = () => {
    const received = reply ?? receive()
    reply = undefined
    return received
  }
}

/** Replies as the hooks thread would, unless our hook wants its next. What it throws rejects Node's request. */
function answerHere(hooks: ImportHooks, { method, args }: Request, port: MessagePort): boolean {
  const [subject, parentURL, importAttributes] = args as [string, string | undefined, Context['importAttributes']]
  const steps =
    method === 'resolve'
      ? hooks.resolve(subject, { parentURL, importAttributes })
      : hooks.load(subject, args[1] as Context)
  const { done, value } = steps.next()
  if (done) port.postMessage({ status: 'success', body: { responseURL: subject, ...withOwnSource(value) } })
  return done === true
}

/** Runs our hooks a step at a time, as their stand-ins ask. */
function answering(hooks: ImportHooks): (question: Question) => Reply {
  const running = new Map<number, Steps>()
  return (question) => {
    const { id } = question
    const steps = 'name' in question ? hooks[question.name](question.subject, question.context) : running.get(id)
    running.delete(id)
    const outcome = 'outcome' in question ? question.outcome : undefined
    const failure = 'code' in question ? { code: question.code } : undefined
    try {
      const step = failure ? (steps as Steps).throw(failure) : (steps as Steps).next(outcome as Outcome)
      if (step.done) return step.value === outcome ? { id, last: true } : { id, outcome: withOwnSource(step.value) }
      running.set(id, steps as Steps)
      const [subject, changes] = step.value
      return { id, next: [subject, changes && withOwnSource(changes)] }
    } catch (error) {
      // Cloning an error drops its name and its fields.
      return error === failure ? { id, last: true } : { id, error, fields: fieldsOf(error) }
    }
  }
}

const fieldsOf = (error: unknown): object => (error instanceof Error ? { name: error.name, ...(error as object) } : {})
