/** Milliseconds on a clock that never goes back. The global is a getter, which costs more to read than the clock. */
export const now: () => number = performance.now.bind(performance)

/** Waits for a promise, but not for ever: then it gives `undefined`. */
export function within<T>(milliseconds: number, promise: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined
  const deadline = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), Math.min(milliseconds, 2 ** 31 - 1))
  })
  return Promise.race([promise, deadline]).finally(() => clearTimeout(timer))
}
