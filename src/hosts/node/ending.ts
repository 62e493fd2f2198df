// The ways in which a Node program ends.
import type { Patches } from '../../system/patches.ts'

/** Whether nothing of the program's will catch the exception that `uncaughtExceptionMonitor` reports. */
export const isFatal = (): boolean =>
  process.listenerCount('uncaughtException') === 0 && !process.hasUncaughtExceptionCaptureCallback()

/** The status is final, and the program has run, only after the last `exit` listener or in one that exits. */
export function afterExitListeners(action: () => void, patches: Patches): void {
  const { emit, exit } = process
  let isExiting = false
  patches.set(process, 'emit', function (this: unknown, ...args: unknown[]) {
    isExiting ||= args[0] === 'exit'
    try {
      return Reflect.apply(emit, this, args)
    } finally {
      if (args[0] === 'exit') action()
    }
  } as typeof emit)
  patches.set(process, 'exit', (...args) => {
    if (isExiting) {
      process.exitCode = args[0] ?? process.exitCode
      action()
    }
    return exit(...args)
  })
}
