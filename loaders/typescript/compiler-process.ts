// The process that isolation.ts starts. Both compilers work on other threads, so that this one can watch them. It tells
// when a job passes a limit, and is then ended.
import { once } from 'node:events'
import { isMainThread, type MessagePort, parentPort, Worker } from 'node:worker_threads'
import { limits } from '../../src/loader/index.ts'
import { callOxc, type OxcJob } from './oxc-calls.ts'
import { callTsc, type TscJob } from './tsc-calls.ts'

export type Job = (OxcJob | TscJob) & { readonly isUntrusted: boolean }

/** `excess` says which limit the job has passed. */
export type Reply = { result: unknown } | { excess: 'depth' | 'time' | 'memory' } | { error: unknown }

/** What an honest text needs, with room to spare. */
const bytesPerCharacter = 100
const millisecondsPerCharacter = 0.005
/** The asker's thread will repeat a `read`, so that must be brief. tsc's garbage counts towards its memory. */
const shares = {
  transform: { time: 1, memory: 1 },
  parse: { time: 1, memory: 1 },
  read: { time: 0.25, memory: 2 },
  emit: { time: 1, memory: 2 },
}

const send = (reply: Reply): Promise<unknown> => new Promise((sent) => process.send?.(reply, sent))

/** Of the processor, since a busy machine must not fail an honest text. */
function millisecondsUsed(): number {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000
}

async function runWatched(job: Job): Promise<Reply> {
  const isForTsc = 'files' in job
  const length = isForTsc ? job.files.reduce((sum, { text }) => sum + text.length, 0) : job.text.length
  const { time, memory } = shares[job.call]
  const mostMemory = process.memoryUsage.rss() + memory * limits.compilerMemory + length * bytesPerCharacter
  const mostTime = millisecondsUsed() + time * (limits.compilerTime + length * millisecondsPerCharacter)
  const watch = setInterval(() => {
    if (process.memoryUsage.rss() > mostMemory) send({ excess: 'memory' })
    else if (millisecondsUsed() > mostTime) send({ excess: 'time' })
  }, 20)
  try {
    const result = await (isForTsc ? onTscThread(job) : callOxc(job, false))
    // A name or a constant may be repeated at each of its uses, however long it is.
    return job.isUntrusted && sizeOf(result) > limits.guestOutput ? { excess: 'memory' } : { result }
  } catch (error) {
    if (!(error instanceof RangeError)) throw error
    return { excess: error.message.includes('stack') ? 'depth' : 'memory' }
  } finally {
    clearInterval(watch)
  }
}

function sizeOf(value: unknown): number {
  if (typeof value === 'string') return value.length
  return value instanceof Object ? Object.values(value).reduce((sum: number, part) => sum + sizeOf(part), 16) : 0
}

let tscThread: Worker | undefined

async function onTscThread(job: TscJob): Promise<unknown> {
  tscThread ??= new Worker(__filename, { workerData: { settings: JSON.parse(process.argv[2] as string) } })
  tscThread.postMessage(job)
  const [result] = await once(tscThread, 'message')
  return result
}

if (isMainThread) {
  let last: Promise<unknown> = Promise.resolve()
  process.on('message', (job: Job) => {
    // An answer must have left before the next job can end this process.
    last = last.then(() => runWatched(job)).then(send, (error) => send({ error }))
  })
  // `exit` would wait for oxc.
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'))
} else {
  const port = parentPort as MessagePort
  port.on('message', (job: TscJob) => port.postMessage(callTsc(job)))
}
