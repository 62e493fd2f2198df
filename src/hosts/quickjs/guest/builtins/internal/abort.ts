/** What Node's builtins reject with once their signal has been aborted. */
export const abortError = ({ reason }: AbortSignal): Error =>
  Object.assign(new Error('The operation was aborted', { cause: reason }), { name: 'AbortError', code: 'ABORT_ERR' })

/** A promise that `signal` can reject. `start` begins the wait, and returns what cleans up after it. */
export function abortable<T>(
  signal: AbortSignal | undefined,
  start: (resolve: (value: T) => void, reject: (error: unknown) => void) => () => void,
): Promise<T> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw abortError(signal)
    const ending =
      <Outcome>(settle: (outcome: Outcome) => void) =>
      (outcome: Outcome): void => {
        stop()
        signal?.removeEventListener('abort', abort)
        settle(outcome)
      }
    const abort = (): void => ending(reject)(abortError(signal as AbortSignal))
    const stop = start(ending(resolve), ending(reject))
    signal?.addEventListener('abort', abort)
  })
}
