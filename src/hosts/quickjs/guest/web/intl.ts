// Intl on the host's ICU. An object here is only its locales and options, which go along with each call.
import { defineField } from '../../../../protocol/tagged.ts'
import type { IntlMembers, IntlValue } from '../../globals/web/intl.ts'
import type { Core } from '../parts.ts'
import { type Compare, comparing } from './collation.ts'
import { connect } from './host.ts'
import { cloneSymbol } from './interfaces.ts'
import { localeMethodsFor } from './locale-methods.ts'
import { segmentsOf } from './segments.ts'

type Method = (this: object, ...args: unknown[]) => unknown

/** Any other property is not read. */
const optionNames = `localeMatcher calendar numberingSystem collation caseFirst numeric
  hour12 hourCycle timeZone weekday era year month day dayPeriod hour minute second
  fractionalSecondDigits timeZoneName formatMatcher dateStyle timeStyle style type fallback languageDisplay granularity
  currency currencyDisplay currencySign unit unitDisplay notation compactDisplay useGrouping signDisplay
  minimumIntegerDigits minimumFractionDigits maximumFractionDigits minimumSignificantDigits maximumSignificantDigits
  roundingIncrement roundingMode roundingPriority trailingZeroDisplay language script region variants firstDayOfWeek
  fractionalDigits`.split(/\s+/)
const durationUnits = 'years months weeks days hours minutes seconds milliseconds microseconds nanoseconds'.split(' ')
const ownOptionNames: Record<string, string[]> = {
  Collator: 'localeMatcher usage collation numeric caseFirst sensitivity ignorePunctuation'.split(' '),
  DurationFormat: [...optionNames, ...durationUnits.flatMap((unit) => [unit, `${unit}Display`])],
}
const keptComparisons = 32

/** These also work without `new`, and their main method is bound. */
const boundMethods: Record<string, string> = { Collator: 'compare', DateTimeFormat: 'format', NumberFormat: 'format' }

/** An object becomes a primitive here, since that runs the program's code. */
function encode(value: unknown, hint: 'number' | 'string' = 'string'): IntlValue {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return value
  if (typeof value === 'number')
    return Number.isFinite(value) && !Object.is(value, -0) ? value : ['number', textOf(value)]
  if (typeof value === 'bigint') return ['bigint', `${value}`]
  if (value === undefined) return ['undefined']
  if (hint === 'string' || value instanceof String) return `${value}`
  return encode(value instanceof BigInt ? value.valueOf() : Number(value))
}

const textOf = (value: number): string => (Object.is(value, -0) ? '-0' : `${value}`)

function encodeFields(object: unknown, names: string[]): IntlValue {
  if (Object(object) !== object) return encode(object)
  const fields: Record<string, IntlValue> = {}
  for (const name of names) {
    const value = (object as Record<string, unknown>)[name]
    if (value !== undefined) fields[name] = encode(value)
  }
  return ['fields', fields]
}

const encodeList = (list: unknown): IntlValue =>
  list === undefined
    ? encode(list)
    : ['list', [...(list as unknown[])].map((item) => (typeof item === 'string' ? item : null))]

/** How the arguments of each class's methods cross, where they are not numbers. */
const argumentEncoders: Record<string, (value: unknown, index: number) => IntlValue> = {
  DisplayNames: (value) => `${value}`,
  DurationFormat: (value) => encodeFields(value, durationUnits),
  ListFormat: encodeList,
  RelativeTimeFormat: (value, index) => encode(value, index === 0 ? 'number' : 'string'),
}

export function create(core: Core): object {
  const host = connect(core)
  const namespace: Record<string, unknown> = {}
  /** The JSON of an object's class, locales and options. */
  const recipes = new WeakMap<object, [className: string, recipe: string]>()

  const isLocale = (value: unknown): boolean => recipes.get(value as object)?.[0] === 'Locale'

  function encodeLocales(locales: unknown): IntlValue {
    if (isLocale(locales)) return `${locales}`
    if (typeof locales !== 'object' || locales === null) return encode(locales)
    return ['list', Array.prototype.flatMap.call(locales, (each) => [encode(each)]) as IntlValue[]]
  }

  function recipeFor(className: string, locales: unknown, options: unknown): string {
    const fields = encodeFields(options, ownOptionNames[className] ?? optionNames)
    return JSON.stringify([className, encodeLocales(locales), fields])
  }

  function recipeOf(object: object, className: string, member: string): string {
    const [actual, recipe] = recipes.get(object) ?? []
    if (actual === className) return recipe as string
    throw new TypeError(`Method Intl.${className}.prototype.${member} called on incompatible receiver`)
  }

  function invoke(className: string, recipe: string, member: string, args: unknown[]): unknown {
    const encodeArgument = argumentEncoders[className] ?? ((value) => encode(value, 'number'))
    return host.call('intl', recipe, member, args.slice(0, 2).map(encodeArgument))
  }

  /** By recipe, or by the locale alone, which is quicker to look up. */
  const comparisons = new Map<unknown, Compare>()

  function addComparison(key: unknown, recipe: string): Compare {
    const compare = comparing(host.call('asciiOrder', recipe), (...texts) =>
      host.call('intl', recipe, 'compare', texts),
    )
    if (comparisons.size >= keptComparisons) comparisons.clear()
    comparisons.set(key, compare)
    return compare
  }

  function comparisonFor(locales: unknown, options: unknown): Compare {
    const isSimple =
      options === undefined && (locales === undefined || (typeof locales === 'string' && locales[0] !== '['))
    const key = isSimple ? locales : recipeFor('Collator', locales, options)
    return comparisons.get(key) ?? addComparison(key, isSimple ? recipeFor('Collator', locales, options) : `${key}`)
  }

  function methodFor(className: string, name: string): Method {
    return {
      [name](this: object, ...args: unknown[]): unknown {
        const recipe = recipeOf(this, className, name)
        if (name === 'segment') return segmentsOf(`${args[0]}`, recipe, host.call)
        const result = invoke(className, recipe, name, args)
        return /^m..imize$/.test(name) ? Reflect.construct(namespace.Locale as never, [result]) : result
      },
    }[name] as Method
  }

  function bind(className: string, recipe: string): unknown {
    if (className !== 'Collator') return (value: unknown) => invoke(className, recipe, 'format', [value])
    const compare = comparisons.get(recipe) ?? addComparison(recipe, recipe)
    return (first: unknown, second: unknown) => compare(`${first}`, `${second}`)
  }

  function boundGetter(className: string, name: string): Method {
    const bound = new WeakMap<object, unknown>()
    return function () {
      if (!bound.has(this)) bound.set(this, bind(className, recipeOf(this, className, name)))
      return bound.get(this)
    }
  }

  function defineClass(className: string, { methods, getters }: IntlMembers): void {
    function Class(this: object, locales?: unknown, options?: unknown): object {
      if (!new.target && !(className in boundMethods))
        throw new TypeError(`Constructor Intl.${className} requires 'new'`)
      const object: object = new.target ? this : Object.create(Class.prototype)
      const tag = className === 'Locale' && Object(locales) === locales ? `${locales}` : locales
      const recipe = recipeFor(className, tag, options)
      host.call('intl', recipe, null, [])
      recipes.set(object, [className, recipe])
      return object
    }
    const { prototype } = Class
    for (const name of methods) defineField(prototype, name, methodFor(className, name))
    for (const name of getters) {
      const get = boundMethods[className] === name ? boundGetter(className, name) : methodFor(className, name)
      Object.defineProperty(prototype, name, { get, configurable: true })
    }
    Object.defineProperty(Class, 'name', { value: className })
    Object.defineProperty(prototype, Symbol.toStringTag, { value: `Intl.${className}`, configurable: true })
    defineField(prototype, cloneSymbol, null)
    if (className !== 'Locale') {
      defineField(Class, 'supportedLocalesOf', (locales: unknown, options?: unknown) =>
        host.call('supportedLocales', recipeFor(className, locales, options)),
      )
    }
    defineField(namespace, className, Class)
  }

  for (const [className, members] of Object.entries(host.call<Record<string, IntlMembers>>('intlClasses'))) {
    defineClass(className, members)
  }
  const canonical = (locales: unknown) =>
    host.call<string[]>('canonicalLocales', JSON.stringify(encodeLocales(locales)))
  defineField(namespace, 'getCanonicalLocales', canonical)
  defineField(namespace, 'supportedValuesOf', (key: unknown) => host.call('supportedValues', `${key}`))
  Object.defineProperty(namespace, Symbol.toStringTag, { value: 'Intl', configurable: true })

  const localeMethods = localeMethodsFor({
    comparisonFor,
    format: (className, locales, options, value) =>
      invoke(className, recipeFor(className, locales, options), 'format', [value]) as string,
    changeCase: (text, locales, toUpper) =>
      host.call('changeCase', text, JSON.stringify(encodeLocales(locales)), toUpper),
  })
  return { Intl: namespace, localeMethods }
}
