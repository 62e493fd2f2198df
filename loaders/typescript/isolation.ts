// Keeps a compiler from ending the process. oxc has no limits of its own: nesting overflows its stack, and a few short
// texts take memory without end. So text that might do either is handed to a process that may die of it.
import type { ChildProcess } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { type LoaderError, limits } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import type { Job, Reply } from './compiler-process.ts'
import { callOxc, type OxcJob, type Results } from './oxc-calls.ts'
import type { Source } from './unit.ts'

/**
 * The tokens that fit in half of the 8 MB of stack that oxc's asynchronous calls have. For each, `transform` was seen to
 * take up to 1 KB, and `parse` 2.5 KB.
 */
const safeTokens = { transform: 4000, parse: 1600 }
/** oxc tries each `<` first as a bracket and then as an operator, so each that is left open may double its work. */
const safeAngles = 6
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
  const { name, text, isUntrusted } = source
  const job: OxcJob = { call, name, text, options }
  const limit = safeTokens[call]
  const isSafe = isUntrusted ? cannotHarm(text, limit) : looksShallow(text, limit)
  // Short text is done sooner than another thread could be woken for it. This thread has half as much stack.
  return (isSafe ? callOxc(job, text.length <= limit / 2) : runApart(job)) as Promise<Results[Call]>
}

const Role = { Letter: 0, Separator: 1, Opener: 2, Closer: 3, Mark: 4 } as const
/** By character code, since this scan must be much faster than compiling. */
const roles = Uint8Array.from({ length: 128 }, (_, code) => {
  const role = [/[\w$]/, /[\s,;]/, /[([{]/, /[)\]}]/].findIndex((kind) => kind.test(String.fromCharCode(code)))
  return role === -1 ? Role.Mark : role
})

/**
 * Whether nesting could pass `limit`, since each level takes a token. No parser can be asked, so strings and
 * comments count as code. A closing bracket in one of them must be disbelieved, if it may be there to deceive.
 */
function mayBeDeep(text: string, limit: number, believesClosers: boolean): boolean {
  if (text.length <= limit) return false
  const opened: number[] = []
  let tokens = 0
  let isInWord = false
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index)
    const role = code < roles.length ? roles[code] : Role.Mark
    if (role === Role.Closer) tokens = (believesClosers && opened.pop()) || tokens
    else if (role !== Role.Separator && !(role === Role.Letter && isInWord) && ++tokens > limit) return true
    if (role === Role.Opener) opened.push(tokens)
    isInWord = role === Role.Letter
  }
  return false
}

/** Holds whatever the text means. oxc computes an enum's strings, and each may be twice as long as the one before. */
function cannotHarm(text: string, limit: number): boolean {
  if (mayBeDeep(text, limit, false) || /\benum\b/.test(text)) return false
  return (text.match(/<(?!\/?[\w$ ,.|]*>)/g)?.length ?? 0) <= safeAngles
}

/**
 * Holds for text that means no harm. There a doc comment or a new declaration shows that the nesting has ended, and deep
 * nesting takes very many lines or a very long one.
 */
function looksShallow(text: string, limit: number): boolean {
  const isOdd = (lines: string[]): boolean => lines.length > limit / 4 || lines.some(({ length }) => length > limit / 8)
  const isDeep = (part: string): boolean =>
    part.length > limit && isOdd(part.split('\n')) && mayBeDeep(part, limit, true)
  return !text.split(/\/\*\*|\n\r?\n(?=export |const |function )/).some(isDeep)
}

interface Waiting {
  readonly job: Job
  resolve(result: unknown): void
  reject(error: Error): void
}

/** A process that does one job after another, so that its death is the fault of the first that is waiting. */
class CompilerProcess {
  readonly #waiting: Waiting[] = []
  #child: ChildProcess | undefined
  #idle: NodeJS.Timeout | undefined

  run(job: Job): Promise<unknown> {
    clearTimeout(this.#idle)
    return new Promise((resolve, reject) => {
      this.#send(job)
      this.#waiting.push({ job, resolve, reject })
    })
  }

  #send(job: Job): void {
    this.#child ??= this.#start()
    // A message to a child that has died goes nowhere, and is sent again to the next.
    this.#child.send?.(job, () => {})
  }

  #start(): ChildProcess {
    const { fork } = require('node:child_process') as typeof import('node:child_process')
    const child = fork(fileURLToPath(new URL('./compiler-process.cjs', import.meta.url)), {
      // tsc gets nearly as much stack as it has on a loader's thread, where the system allows it.
      execArgv: [
        `--max-old-space-size=${(2 * limits.compilerMemory) / 2 ** 20}`,
        ...(process.platform === 'win32' ? [] : ['--stack-size=3800']),
      ],
      env: { ...process.env, NODE_OPTIONS: '' },
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    })
    const fail = (errorFor: (name: string) => Error): void => {
      if (this.#child !== child) return
      this.#stop()
      const first = this.#waiting.shift()
      first?.reject(errorFor(first.job.name))
      for (const { job } of this.#waiting) this.#send(job)
    }
    const ended = (how: string) => (name: string) =>
      failure('ERR_LOADER_FAILED', `The process that was to compile ${name} ${how}.`)
    child.on('error', (error) => fail(ended(`failed: ${error.message}`)))
    child.on('close', (code, signal) => {
      const excess = excessByEnd.get(signal ?? code)
      fail(excess ? refusals[excess] : ended(signal ? `was ended by ${signal}` : `exited with ${code}`))
    })
    child.on('message', (reply: Reply) => {
      if ('excess' in reply) fail(refusals[reply.excess])
      else if ('error' in reply) fail(() => reply.error as Error)
      else if (this.#child === child) this.#answer(reply.result)
    })
    return child
  }

  #answer(result: unknown): void {
    this.#waiting.shift()?.resolve(result)
    if (this.#waiting.length === 0) this.#idle = setTimeout(() => this.#stop(), idleMilliseconds).unref()
  }

  #stop(): void {
    this.#child?.kill('SIGKILL')
    this.#child = undefined
  }
}

const tooMuch = (resource: string) => (name: string) =>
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

const apart = new CompilerProcess()

export const runApart = (job: Job): Promise<unknown> => apart.run(job)
