/**
 * Milliseconds on a clock that never goes back. The global is a getter, which takes a millisecond the first time and
 * more than the clock itself after that.
 */
export let now = (): number => {
  now = performance.now.bind(performance)
  return now()
}

/** Makes a clock in milliseconds that all threads and processes of a machine share. */
export function sharedClock(): () => number {
  // The first reading of each is slow.
  now()
  process.hrtime.bigint()
  const offset = Number(process.hrtime.bigint()) / 1e6 - now()
  return () => offset + now()
}

/** Waits for a promise, but not for ever: then it gives `undefined`. */
export function within<T>(milliseconds: number, promise: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined
  const deadline = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), Math.min(milliseconds, 2 ** 31 - 1))
  })
  return Promise.race([promise, deadline]).finally(() => clearTimeout(timer))
}

/** As `now`, for a run that may need no other clock, and so never pays for that getter. */
export const uptime = (): number => process.uptime() * 1000
