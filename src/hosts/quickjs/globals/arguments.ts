/** Checks on what a guest sends. It can tamper with the code that we give it, so none of it is trusted. */

export type HostFunctions = Record<string, (...args: unknown[]) => unknown>

function refuse(expected: string): never {
  throw Object.assign(new TypeError(`The host expected ${expected}`), { code: 'ERR_INVALID_ARG_TYPE' })
}

export const asText = (value: unknown): string => (typeof value === 'string' ? value : refuse('a string'))

export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : refuse('an array'))

export const asRecord = (value: unknown): Record<string, unknown> =>
  typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : refuse('an object')

export const asCount = (value: unknown, max = 2 ** 32 - 1): number =>
  typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= max
    ? value
    : refuse(`an integer from 0 to ${max}`)

/** Bytes cross as a string with one character for each. */
export const asBytes = (value: unknown): Buffer => Buffer.from(asText(value), 'latin1')

export const oneOf = <T>(table: Record<string, T>, name: unknown): T =>
  Object.hasOwn(table, asText(name)) ? (table[name as string] as T) : refuse(`one of ${Object.keys(table).join(', ')}`)
