// The process that isolation.ts starts. It tells when a job passes a limit, and is then ended.
import { runInNewContext } from 'node:vm'
import { limits } from '../../src/loader/index.ts'
import { callOxc, type OxcJob } from './oxc-calls.ts'
import { Tsc, type TscJob } from './tsc-calls.ts'

export type Job = OxcJob | TscJob

/** `excess` says which limit the job has passed. */
export type Reply = { result: unknown } | { excess: 'depth' | 'time' | 'memory' } | { error: unknown }

/** What an honest text needs, with room to spare. */
const bytesPerCharacter = 100
const millisecondsPerCharacter = 0.005
const spareOutput = 8 * 1024 * 1024

const send = (reply: Reply): Promise<unknown> => new Promise((sent) => process.send?.(reply, sent))
const timeFor = (length: number): number => Math.ceil(limits.compilerTime + length * millisecondsPerCharacter)

/** oxc works on another thread, so that this one can watch it. */
async function runOxc(job: OxcJob): Promise<Reply> {
  const { length } = job.text
  const mostMemory = process.memoryUsage.rss() + limits.compilerMemory + length * bytesPerCharacter
  const deadline = performance.now() + timeFor(length)
  const watch = setInterval(() => {
    if (process.memoryUsage.rss() > mostMemory) send({ excess: 'memory' })
    else if (performance.now() > deadline) send({ excess: 'time' })
  }, 20)
  return { result: await callOxc(job, false).finally(() => clearInterval(watch)) }
}

/** tsc's memory is this process's heap, which has a limit. */
function runTsc(job: TscJob): Reply {
  const length = job.files.reduce((sum, { text }) => sum + text.length, 0)
  const emit = () => Tsc.use((tsc) => tsc.emit(job))
  try {
    const result: ReturnType<typeof emit> = runInNewContext('emit()', { emit }, { timeout: timeFor(length) })
    // Each use of a `const enum` is replaced by its value, however long.
    return result.code.length > spareOutput + length * bytesPerCharacter ? { excess: 'memory' } : { result }
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT') return { excess: 'time' }
    if (!(error instanceof RangeError)) throw error
    return { excess: error.message.includes('stack') ? 'depth' : 'memory' }
  }
}

let last: Promise<unknown> = Promise.resolve()
process.on('message', (job: Job) => {
  // An answer must have left before the next job can end this process.
  last = last.then(() => (job.call === 'emit' ? runTsc(job) : runOxc(job))).then(send, (error) => send({ error }))
})
// `exit` would wait for oxc.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'))
