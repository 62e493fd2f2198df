// What the host's half of the globals works with, and its checks on what a guest sends. A guest can tamper with the
// code that we give it, so none of that is trusted.
import type { Budget } from '../budget.ts'
import type { HostCalls } from '../host-calls.ts'
import type { RunOptions } from '../options.ts'
import type { Files } from './application.ts'

export interface Guest extends Pick<RunOptions, 'env' | 'fetch' | 'stderr' | 'stdout'> {
  argv: readonly string[]
  budget: Budget
  calls: HostCalls
  /** Only an application has them. */
  files: Files | undefined
  /** Ends the program, once nobody reads what it writes. */
  exit(): void
}

export type HostFunctions = Record<string, (...args: unknown[]) => unknown>

function refuse(expected: string): never {
  throw Object.assign(new TypeError(`The host expected ${expected}`), { code: 'ERR_INVALID_ARG_TYPE' })
}

export const asText = (value: unknown): string => (typeof value === 'string' ? value : refuse('a string'))

export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : refuse('an array'))

export const asRecord = (value: unknown): Record<string, unknown> =>
  typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : refuse('an object')

export const asPrimitive = (value: unknown): unknown => (Object(value) === value ? refuse('a primitive') : value)

export const asCount = (value: unknown, max = 2 ** 32 - 1): number =>
  typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= max
    ? value
    : refuse(`an integer from 0 to ${max}`)

/** Bytes cross as a string with one character for each. */
export const asBytes = (value: unknown): Buffer => Buffer.from(asText(value), 'latin1')

export const oneOf = <T>(table: Record<string, T>, name: unknown): T =>
  Object.hasOwn(table, asText(name)) ? (table[name as string] as T) : refuse(`one of ${Object.keys(table).join(', ')}`)
