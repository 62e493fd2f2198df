import { invalid } from '../protocol/errors.ts'

/** What an option must be, in words and as a test. The test gets `undefined` for one that was left out. */
export type OptionRule = readonly [expected: string, test: (value: unknown) => boolean]

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === '[object Object]'

export const isName = (value: unknown): value is string => typeof value === 'string' && value !== ''

export const optional = ([expected, test]: OptionRule): OptionRule => [
  expected,
  (value) => value === undefined || test(value),
]

export const pathRule: OptionRule = ['a path or a file: URL', (value) => isName(value) || value instanceof URL]

/** Throws for an option that breaks its rule, or has none. */
export function checkOptions(options: unknown, rules: Record<string, OptionRule>, name = 'options'): void {
  if (!isRecord(options)) throw invalid(name, 'an object', options)
  const unknown = Object.keys(options).find((field) => !Object.hasOwn(rules, field))
  if (unknown !== undefined) throw invalid(`A field of ${name}`, Object.keys(rules).join(' or '), unknown)
  for (const [field, [expected, test]] of Object.entries(rules)) {
    if (!test(options[field])) throw invalid(`${name}.${field}`, expected, options[field])
  }
}
