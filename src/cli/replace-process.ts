// Hands this process over to a new Node. Where that cannot be done, it is a child that gets all that this one would.
import type { ChildProcess, Serializable } from 'node:child_process'

const isWindows = process.platform === 'win32'
const passedSignals = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2', 'SIGALRM'] as const
/** How long after this process the witness may be found to have had the same signal. */
const witnessMilliseconds = 50

export function replaceProcess(args: string[]): void {
  const execve = Reflect.get(process, 'execve') as ((file: string, args: string[], env: object) => never) | undefined
  // A channel to a parent would not outlast it.
  if (execve && !isWindows && !process.send) execve(process.execPath, [process.execPath, ...args], process.env)

  const child = process
    .getBuiltinModule('node:child_process')
    .spawn(process.execPath, args, { stdio: process.send ? [0, 1, 2, 'ipc'] : 'inherit' })
  if (process.send) passMessages(child)
  // A console sends Ctrl-C to all of its processes.
  if (isWindows) process.on('SIGINT', () => {})
  else passSignals(child)
  child.on('exit', (code, signal) => {
    if (process.connected) process.disconnect()
    if (!signal) {
      process.exitCode = code ?? 1
      return
    }
    // As a shell has it, for a signal that Node ignores.
    process.exitCode = 128 + process.getBuiltinModule('node:os').constants.signals[signal]
    process.removeAllListeners(signal).kill(process.pid, signal)
  })
}

function passMessages(child: ChildProcess): void {
  const ignore = (): void => {}
  child.on('message', (message, handle) => process.connected && process.send?.(message, handle, undefined, ignore))
  process.on('message', (message, handle) => child.send(message as Serializable, handle as never, ignore))
  process.on('disconnect', () => child.connected && child.disconnect())
}

/**
 * A signal to the whole group, as Ctrl-C is, has reached the child already, and a second would cut its shutdown short.
 * A handler is not told whom a signal was for, so an idle process of the same group is the witness: it dies of one.
 */
function passSignals(child: ChildProcess): void {
  let groupSignal: string | null = null

  function startWitness(): void {
    // It ends with this process, when its input closes.
    const witness = process
      .getBuiltinModule('node:child_process')
      .spawn('/bin/sh', ['-c', 'ulimit -c 0; read _'], { stdio: ['pipe', 'ignore', 'ignore'] })
    witness.on('error', () => {}).unref()
    witness.on('exit', (_code, signal) => {
      groupSignal = signal
      if (signal) startWitness()
    })
  }

  startWitness()
  for (const signal of passedSignals) {
    process.on(signal, () => {
      setTimeout(() => {
        if (groupSignal === signal) groupSignal = null
        else child.kill(signal)
      }, witnessMilliseconds).unref()
    })
  }
}
