import type { ErrorRecord } from '../errors.ts'

const classes: Record<string, ErrorConstructor> = { RangeError, ReferenceError, SyntaxError, TypeError, URIError }
const hostIds = new WeakMap<object, number | undefined>()

export function createError({ name, message, code, stack, id }: ErrorRecord): Error {
  const error = new (classes[name] ?? Error)(message)
  if (error.name !== name) Object.defineProperty(error, 'name', { value: name, writable: true, configurable: true })
  if (stack !== undefined) error.stack = stack
  hostIds.set(error, id)
  return code === undefined ? error : Object.assign(error, { code })
}

/** Never throws, whatever was thrown. `show` makes the message for what is not an error. */
export function describeError(thrown: unknown, show: (value: unknown) => string, depth = 0): ErrorRecord {
  try {
    const { name, message, stack, code, cause, fileName } = Object(thrown)
    if (typeof message !== 'string')
      return { name: 'Error', message: typeof thrown === 'string' ? thrown : show(thrown) }
    const text = (value: unknown) => (typeof value === 'string' ? value : undefined)
    return {
      name: text(name) ?? 'Error',
      message,
      stack: text(stack),
      code: typeof code === 'number' ? code : text(code),
      cause: cause === undefined || depth > 8 ? undefined : describeError(cause, show, depth + 1),
      fileName: text(fileName),
      id: hostIds.get(thrown as object),
    }
  } catch {
    return { name: 'Error', message: 'The program threw a value that cannot be read' }
  }
}
