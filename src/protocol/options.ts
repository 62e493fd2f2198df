// The one way that options are checked, for every entry point and every shipped loader. A name that is not known is
// refused like a wrong value, since a typo would otherwise remove a policy or a limit without a word.
import { badArgument, invalid } from './errors.ts'

/**
 * What an option must be, in words and as a test. The test gets `undefined` for one that was left out. The third
 * element is never there: it tells the compiler the type of what passes.
 */
export type OptionRule<Value = unknown> = readonly [expected: string, test: (value: unknown) => boolean, _?: [Value]]

/** A rule for each option, so that the compiler finds one that has none. */
export type OptionRules<Options> = Record<keyof Options, OptionRule>

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === '[object Object]'

export const isName = (value: unknown): value is string => typeof value === 'string' && value !== ''

/** The rule for each field of `Values`. */
type RulesFor<Values> = { [Name in keyof Values]: OptionRule<Values[Name]> }

export const optional = <Value>([expected, test]: OptionRule<Value>): OptionRule<Value | undefined> => [
  expected,
  (value) => value === undefined || test(value),
]

export function allOptional<Values>(rules: RulesFor<Values>): RulesFor<{ [N in keyof Values]: Values[N] | undefined }> {
  return Object.fromEntries(Object.entries<OptionRule>(rules).map(([name, rule]) => [name, optional(rule)])) as never
}

export const pathRule: OptionRule<string | URL> = [
  'a path or a file: URL',
  (path) => isName(path) || path instanceof URL,
]
export const booleanRule: OptionRule<boolean> = ['true or false', (value) => typeof value === 'boolean']
export const stringRule: OptionRule<string> = ['a string', (value) => typeof value === 'string']
export const nameRule: OptionRule<string> = ['a string that is not empty', isName]
export const functionRule: OptionRule = ['a function', (value) => typeof value === 'function']
export const objectRule: OptionRule = ['an object', (value) => typeof value === 'object' && value !== null]
export const arrayRule: OptionRule<unknown[]> = ['an array', Array.isArray]
export const stringsRule: OptionRule<string[]> = [
  'an array of strings',
  (value) => Array.isArray(value) && value.every(stringRule[1]),
]
export const millisecondsRule: OptionRule = [
  'a finite number of milliseconds above 0',
  (value) => Number.isFinite(value) && Number(value) > 0,
]
export const serviceRule: OptionRule = [
  'the result of createLoaderService',
  (value) => typeof Object(value).resolveSync === 'function',
]
/** For an option that is checked where it is used. */
export const anyRule: OptionRule = ['anything', () => true]

export const wholeNumberRule = (least: number, most: number, unit = ''): OptionRule<number> => [
  `a whole number${unit && ` of ${unit}`} from ${least} to ${most}`,
  (value) => Number.isInteger(value) && Number(value) >= least && Number(value) <= most,
]

export const oneOfRule = (...choices: unknown[]): OptionRule => [
  choices.map((choice) => `'${choice}'`).join(' or '),
  (value) => choices.includes(value),
]

export function checkOption(name: string, value: unknown, [expected, test]: OptionRule): void {
  if (!test(value)) throw invalid(name, expected, value)
}

/** Throws `ERR_INVALID_ARG_VALUE` for an option that breaks its rule, or has none. It returns `options`. */
export function checkOptions<Values>(options: unknown, rules: RulesFor<Values>, name = 'options'): Values {
  if (!isRecord(options)) throw invalid(name, 'an object', options)
  // No arrays are made, since a request's own options come through here too.
  for (const field in options) {
    if (Object.hasOwn(rules, field)) continue
    throw invalid(`A field of ${name}`, Object.keys(rules).join(' or ') || 'absent, since it takes none', field)
  }
  for (const field in rules) {
    const [expected, test] = rules[field] as OptionRule
    if (!test(options[field])) throw invalid(`${name}.${field}`, expected, options[field])
    // Options are copied on their way, and a copy would lack it.
    if (options[field] !== undefined && !Object.hasOwn(options, field)) {
      throw badArgument(`${name}.${field} is inherited, and must be a property of the object itself`)
    }
  }
  return options as Values
}
