import { typeError } from '../../parts.ts'

/** What Node's builtins reject with once their signal has been aborted. */
export const abortError = ({ reason }: AbortSignal): Error =>
  Object.assign(new Error('The operation was aborted', { cause: reason }), { name: 'AbortError', code: 'ABORT_ERR' })

export const wrongType = (name: string, type: string): TypeError =>
  typeError(`The "${name}" argument must be an instance of ${type}`)

export function checkSignal(signal: unknown): unknown {
  if (signal === undefined || 'aborted' in Object(signal)) return signal
  throw wrongType('options.signal', 'AbortSignal')
}
