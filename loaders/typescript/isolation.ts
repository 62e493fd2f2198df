// Keeps a compiler from ending the process. oxc has no limits of its own: nesting overflows its stack, and texts of a
// few hundred characters take time and memory without end. No scan can tell those from honest ones, so all of a guest's
// text is handed to a process that may die of it.
import type { ChildProcess } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { getOrInsert, type LoaderError, limits } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import type { Job, Reply } from './compiler-process.ts'
import { callOxc, type OxcJob, type Results } from './oxc-calls.ts'
import type { TscJob } from './tsc-calls.ts'
import type { Source } from './unit.ts'

/**
 * The tokens that fit in half of the 8 MB of stack that oxc's asynchronous calls have. For each, `transform` was seen to
 * take up to 1 KB, and `parse` 2.5 KB.
 */
const safeTokens = { transform: 4000, parse: 1600 }
/** With more, the next guest would wait behind all that one guest has asked for. */
const jobsPerGuest = 2
const idleMilliseconds = 1000

export const tooDeep = (name: string): LoaderError =>
  failure(
    'ERR_LIMIT_EXCEEDED',
    `${name} is nested too deeply to be compiled. Keep it within ${limits.syntaxDepth} levels.`,
  )

export function runOxc<Call extends keyof Results>(
  call: Call,
  source: Source,
  options: object,
): Promise<Results[Call]> {
  const { name, text, guest } = source
  const job: OxcJob = { call, name, text, options }
  const limit = safeTokens[call]
  const isSafe = guest === undefined && looksShallow(text, limit)
  // Short text is done sooner than another thread could be woken for it. This thread has half as much stack.
  return (isSafe ? callOxc(job, text.length <= limit / 2) : compilerProcess.run(job, guest)) as Promise<Results[Call]>
}

const Role = { Letter: 0, Separator: 1, Opener: 2, Closer: 3, Mark: 4 } as const
/** By character code, since this scan must be much faster than compiling. */
const roles = Uint8Array.from({ length: 128 }, (_, code) => {
  const role = [/[\w$]/, /[\s,;]/, /[([{]/, /[)\]}]/].findIndex((kind) => kind.test(String.fromCharCode(code)))
  return role === -1 ? Role.Mark : role
})

/** Whether nesting could pass `limit`, since each level takes a token. Strings and comments count as code. */
function mayBeDeep(text: string, limit: number): boolean {
  if (text.length <= limit) return false
  const opened: number[] = []
  let tokens = 0
  let isInWord = false
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index)
    const role = code < roles.length ? roles[code] : Role.Mark
    if (role === Role.Closer) tokens = opened.pop() || tokens
    else if (role !== Role.Separator && !(role === Role.Letter && isInWord) && ++tokens > limit) return true
    if (role === Role.Opener) opened.push(tokens)
    isInWord = role === Role.Letter
  }
  return false
}

/**
 * Holds for text that means no harm. There a doc comment or a new declaration shows that the nesting has ended, and deep
 * nesting takes very many lines or a very long one.
 */
function looksShallow(text: string, limit: number): boolean {
  const isOdd = (lines: string[]): boolean => lines.length > limit / 4 || lines.some(({ length }) => length > limit / 8)
  const isDeep = (part: string): boolean => part.length > limit && isOdd(part.split('\n')) && mayBeDeep(part, limit)
  return !text.split(/\/\*\*|\n\r?\n(?=export |const |function )/).some(isDeep)
}

interface Waiting {
  readonly job: Job
  readonly guest: string | undefined
  resolve(result: unknown): void
  reject(error: Error): void
}

/** A process that does one job after another, so that its death is the fault of the first that it has been sent. */
class CompilerProcess {
  readonly #sent: Waiting[] = []
  /** By guest, the jobs that wait for its earlier ones. */
  readonly #held = new Map<string | undefined, Waiting[]>()
  #child: ChildProcess | undefined
  #idle: NodeJS.Timeout | undefined
  #ended: Promise<unknown> | undefined

  run(given: OxcJob | TscJob, guest: string | undefined): Promise<unknown> {
    const job = { ...given, isUntrusted: guest !== undefined }
    clearTimeout(this.#idle)
    return new Promise((resolve, reject) => {
      getOrInsert(this.#held, guest, () => []).push({ job, guest, resolve, reject })
      this.#admit(guest)
    })
  }

  /** A child that outlived this thread would stay among the system's processes, with nobody to collect its status. */
  async close(): Promise<void> {
    this.#sent.length = 0
    this.#held.clear()
    this.#stop()
    await this.#ended
  }

  #admit(guest: string | undefined): void {
    const held = this.#held.get(guest) ?? []
    const room = jobsPerGuest - this.#sent.filter((waiting) => waiting.guest === guest).length
    for (const waiting of held.splice(0, room)) {
      this.#send(waiting.job)
      this.#sent.push(waiting)
    }
    if (held.length === 0) this.#held.delete(guest)
  }

  #finishFirst(finish: (first: Waiting) => void): void {
    const first = this.#sent.shift()
    if (!first) return
    finish(first)
    this.#admit(first.guest)
    if (this.#sent.length === 0) this.#idle = setTimeout(() => this.#stop(), idleMilliseconds).unref()
  }

  #send(job: Job): void {
    this.#child ??= this.#start()
    // A message to a child that has died goes nowhere, and is sent again to the next.
    this.#child.send?.(job, () => {})
  }

  #start(): ChildProcess {
    const { fork } = require('node:child_process') as typeof import('node:child_process')
    // There tsc starts from the code that V8 has cached for this thread.
    const { cacheFolder, cacheSize } = process.getBuiltinModule('node:worker_threads').workerData?.settings ?? {}
    const file = fileURLToPath(new URL('./compiler-process.cjs', import.meta.url))
    const child = fork(file, [JSON.stringify({ cacheFolder, cacheSize })], {
      execArgv: [],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    })
    const fail = (errorFor: (name: string) => Error): void => {
      if (this.#child !== child) return
      this.#stop()
      for (const { job } of this.#sent.slice(1)) this.#send(job)
      this.#finishFirst(({ job, reject }) => reject(errorFor(job.name)))
    }
    const ended = (how: string) => (name: string) =>
      failure('ERR_LOADER_FAILED', `The process that was to compile ${name} ${how}.`)
    this.#ended = new Promise((resolve) => child.once('exit', resolve).once('error', resolve))
    child.on('error', (error) => fail(ended(`failed: ${error.message}`)))
    child.on('close', (code, signal) => {
      const excess = excessByEnd.get(signal ?? code)
      fail(excess ? refusals[excess] : ended(signal ? `was ended by ${signal}` : `exited with ${code}`))
    })
    child.on('message', (reply: Reply) => {
      if ('excess' in reply) fail(refusals[reply.excess])
      else if ('error' in reply) fail(() => reply.error as Error)
      else if (this.#child === child) this.#finishFirst(({ resolve }) => resolve(reply.result))
    })
    return child
  }

  #stop(): void {
    this.#child?.kill('SIGKILL')
    this.#child = undefined
  }
}

export const tooMuch = (resource: string) => (name: string) =>
  failure('ERR_LIMIT_EXCEEDED', `Compiling ${name} takes far more ${resource} than its length calls for.`)
const refusals = { depth: tooDeep, time: tooMuch('time'), memory: tooMuch('memory') }

/** By signal, or by the status that Windows gives in its place. */
const excessByEnd = new Map<unknown, keyof typeof refusals>([
  ['SIGSEGV', 'depth'],
  ['SIGBUS', 'depth'],
  [0xc00000fd, 'depth'],
  ['SIGABRT', 'memory'],
  [134, 'memory'],
])

export const compilerProcess = new CompilerProcess()
