import type { TimerOptions } from 'node:timers'
import { abortable } from '../internal/abort.ts'

// Read once, so that a program's fake timers do not reach this module.
const timers = { setTimeout, setImmediate, clearTimeout, clearImmediate }

const after = (delay?: number, value?: unknown, { signal, ref = true }: TimerOptions = {}): Promise<unknown> =>
  abortable(signal, (resolve) => {
    const timer = timers.setTimeout(resolve, delay, value)
    if (!ref) timer.unref()
    return () => timers.clearTimeout(timer)
  })

const soon = (value?: unknown, { signal }: TimerOptions = {}): Promise<unknown> =>
  abortable(signal, (resolve) => {
    const immediate = timers.setImmediate(resolve, value)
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
