import { packBytes } from './bytes.ts'
import { checkCallback, typeError } from './checks.ts'
import type { Runtime } from './runtime.ts'

type ExitCode = number | string | null | undefined

export function create({ call, host, output, use }: Runtime) {
  let exitCode: ExitCode
  let hasExited = false

  function nextTick(callback: unknown, ...args: unknown[]): void {
    use('timers').nextTick(callback, args)
  }

  const writable = (stream: string) => ({
    write(chunk: unknown, ...rest: unknown[]): boolean {
      const [encoding] = rest
      if (typeof chunk !== 'string') output('writeBytes', stream, packBytes(chunk))
      else if (typeof encoding === 'string') output('writeBytes', stream, host('encode', chunk, encoding))
      else output('write', stream, chunk)
      const done = rest.find((argument) => typeof argument === 'function')
      if (done) nextTick(done)
      return true
    },
  })

  // It has no `versions`, `platform` or string tag, by which packages would take the guest for Node.
  const process = {
    ...host<{ argv: string[]; env: Record<string, string> }>('process'),
    stdout: writable('stdout'),
    stderr: writable('stderr'),
    nextTick,
    get exitCode(): ExitCode {
      return exitCode
    },
    set exitCode(code: ExitCode) {
      const isInteger = Number.isInteger(typeof code === 'string' && code !== '' ? Number(code) : (code ?? 0))
      if (!isInteger) throw typeError(`The "code" argument must be an integer. Received ${String(code)}`)
      exitCode = code
    },
    exit(code?: ExitCode): never {
      if (code !== undefined) process.exitCode = code
      if (!hasExited) call('exit', `[${Number(exitCode ?? 0)}]`)
      hasExited = true
      throw new Error('The program has exited')
    },
  }

  function reportUncaught(thrown: unknown): void {
    const error: NodeJS.ErrnoException =
      thrown instanceof Error ? thrown : { name: 'Error', message: use('console').inspect(thrown) }
    const { name, message, stack, code } = error
    call('uncaught', JSON.stringify([{ name, message, stack, code }]))
  }

  async function runAsMicrotask(callback: () => void): Promise<void> {
    await undefined
    try {
      callback()
    } catch (thrown) {
      if (!hasExited) reportUncaught(thrown)
    }
  }

  const now = (): number => host('now')

  return {
    process,
    hasExited: (): boolean => hasExited,
    performance: { now, timeOrigin: Date.now() - now() },
    queueMicrotask(callback: unknown): void {
      runAsMicrotask(checkCallback(callback))
    },
  }
}
