// The global is a getter, which costs more to read than the clock does.
const clock = performance

/** Milliseconds on a clock that never goes back. */
export const now = (): number => clock.now()

/** Waits for a promise, but not for ever. */
export async function within(milliseconds: number, promise: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined
  const deadline = new Promise((resolve) => {
    timer = setTimeout(resolve, Math.min(milliseconds, 2 ** 31 - 1))
  })
  await Promise.race([promise, deadline]).finally(() => clearTimeout(timer))
}
