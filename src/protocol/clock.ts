// The global is a getter, which costs more to read than the clock does.
const clock = performance

/** Milliseconds on a clock that never goes back. */
export const now = (): number => clock.now()
