export const typeError = (message: string, code = 'ERR_INVALID_ARG_TYPE'): TypeError =>
  Object.assign(new TypeError(message), { code })

export type Callback = (...args: unknown[]) => void

export function checkCallback(callback: unknown): Callback {
  if (typeof callback === 'function') return callback as Callback
  throw typeError(`The "callback" argument must be of type function. Received ${typeof callback}`)
}
