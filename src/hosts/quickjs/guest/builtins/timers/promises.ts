import type { TimerOptions } from 'node:timers'
import { abortError } from '../internal/abort.ts'

// Read once, so that a program's fake timers do not reach this module.
const timers = { setTimeout, setImmediate, clearTimeout, clearImmediate }

/** `start` begins the wait, and returns what calls it off. */
function abortable(signal: AbortSignal | undefined, value: unknown, start: (done: () => void) => () => void) {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal)
    const cancel = start(() => {
      signal?.removeEventListener('abort', abort)
      resolve(value)
    })
    function abort(): void {
      cancel()
      reject(abortError(signal as AbortSignal))
    }
    signal?.addEventListener('abort', abort, { once: true })
  })
}

const after = (delay?: number, value?: unknown, { signal, ref = true }: TimerOptions = {}): Promise<unknown> =>
  abortable(signal, value, (done) => {
    const timer = timers.setTimeout(done, delay)
    if (!ref) timer.unref()
    return () => timers.clearTimeout(timer)
  })

const soon = (value?: unknown, { signal }: TimerOptions = {}): Promise<unknown> =>
  abortable(signal, value, (done) => {
    const immediate = timers.setImmediate(done)
    return () => timers.clearImmediate(immediate)
  })

export default {
  setTimeout: after,
  setImmediate: soon,
  async *setInterval(delay = 1, value?: unknown, options?: TimerOptions): AsyncGenerator<unknown> {
    for (let due = Date.now() + delay; ; due += delay) yield await after(due - Date.now(), value, options)
  },
  scheduler: { wait: (delay: number, options?: TimerOptions) => after(delay, undefined, options), yield: () => soon() },
}
