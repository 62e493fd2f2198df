import { bytesOf } from '../../../protocol/tagged.ts'
import { bytesToText } from '../values.ts'
import { type Core, checkBinary, checkCallback, typeError } from './parts.ts'

type ExitCode = number | string | null | undefined

export function create({ ask, use, describeError }: Core) {
  let exitCode: ExitCode

  const nextTick = (callback: unknown, ...args: unknown[]): void => use('timers').nextTick(callback, ...args)

  const writable = (stream: string) => ({
    write(chunk: unknown, ...rest: unknown[]): boolean {
      const [encoding] = rest
      if (typeof chunk === 'string') ask('write', stream, chunk, typeof encoding === 'string' ? encoding : null)
      else ask('write', stream, bytesToText(bytesOf(checkBinary(chunk))), 'latin1')
      const done = rest.find((argument) => typeof argument === 'function')
      if (done) nextTick(done)
      return true
    },
  })

  // It has no `versions`, `platform` or string tag, by which packages would take the guest for Node. Those that go by
  // `nextTick` look for `browser`, which is how bundlers mark a stand-in.
  const process = {
    ...ask<{ argv: string[]; env: Record<string, string> }>('process'),
    browser: true,
    cwd: () => '/',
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
      ask('setExitCode', Number(code ?? 0))
    },
    exit(code?: ExitCode): void {
      if (code !== undefined) process.exitCode = code
      ask('exit')
    },
  }

  async function runAsMicrotask(callback: () => void): Promise<void> {
    await undefined
    try {
      callback()
    } catch (thrown) {
      ask('uncaught', describeError(thrown))
    }
  }

  return {
    process,
    queueMicrotask: (callback: unknown): void => void runAsMicrotask(checkCallback(callback)),
  }
}
