import type { Doorbell } from '../../bridge/doorbell.ts'
import { now } from '../../system/clock.ts'

export interface Work {
  isReady(): boolean
  run(): void
  /** Whether blocking for a moment would hold up no loader. */
  mayBlock(): boolean
}

/** How long the thread blocks for the next message before it goes back to its event loop, which wakes slower. */
const lingerMilliseconds = 2
/** How long a stream of messages may keep the loaders' timers and sockets waiting. */
const eventLoopMilliseconds = 2

const { nextTick } = process
const settled = Promise.resolve()

/** Drives a loader thread. Returns a function that wakes it when work turns up from within. */
export function startPump(bell: Doorbell, work: Work): () => void {
  const isReady = (): boolean => work.isReady()
  let yieldAt = 0

  const fromEventLoop = (): void => {
    yieldAt = now() + eventLoopMilliseconds
    turn()
  }
  // A tick queued from a microtask runs once every microtask has: by then each hook has answered or is waiting.
  const afterMicrotasks = (): void => nextTick(rest)
  const turn = (): void => {
    work.run()
    void settled.then(afterMicrotasks)
  }
  const rest = (): void => {
    if (now() > yieldAt) {
      setImmediate(fromEventLoop)
      return
    }
    if (work.mayBlock()) bell.wait(isReady, lingerMilliseconds)
    if (isReady()) turn()
    else bell.listen(isReady, fromEventLoop)
  }

  fromEventLoop()
  return () => bell.ring()
}
