// Intl for guests. A call brings its object's recipe: the JSON of a class's name, its locales and its options.
import { BoundedMap } from '../../../../system/maps.ts'
import type { Budget } from '../../budget.ts'
import { asCount, asList, asRecord, asText, type HostFunctions, oneOf } from '../arguments.ts'
import { checkDateParts } from './date-parts.ts'

export type IntlValue =
  | null
  | boolean
  | number
  | string
  | ['undefined']
  | ['number' | 'bigint', string]
  | ['list', IntlValue[]]
  | ['fields', Record<string, IntlValue>]

export interface IntlMembers {
  methods: string[]
  getters: string[]
}

export interface AsciiOrder {
  /** By character code, from 1, and the same for both cases of a letter. 0 where a character alone does not decide. */
  ranks: number[]
  /** How a lower-case letter compares with its capital. */
  lowerToUpper: number
}

export type Segment = [start: number, end: number, isWordLike: boolean | null]

type IntlClass = (new (locales: unknown, options: unknown) => object) & Pick<typeof Intl.Collator, 'supportedLocalesOf'>

const classNames =
  'Collator DateTimeFormat DisplayNames DurationFormat ListFormat Locale NumberFormat PluralRules RelativeTimeFormat Segmenter'
const classes: Record<string, IntlClass> = Object.fromEntries(
  classNames.split(' ').flatMap((name) => (name in Intl ? [[name, Reflect.get(Intl, name)]] : [])),
)

/** In these, unlike Czech or Danish, no two ASCII characters sort as one. */
const plainLocales = /^(de|en|es|fr|it|nl|pt)(-[A-Z]{2})?$/

const longestRecipe = 4096
const keptObjects = 128
/** V8 does not count ICU's memory, and would let gigabytes of it wait for a collection. It does count a buffer's. */
const ballastBytes = 256 * 1024
/** ICU's time grows with the square of a run of combining marks, and nothing can stop it. */
const mostMarks = 256
const tooManyMarks = new RegExp(`(?<!\\p{M})\\p{M}{${mostMarks + 1}}`, 'u')
/** A character may become a part of its own, or several characters. */
const [partWeight, characterWeight] = [256, 16]
/** The characters that V8 may copy in one call that finds segments. */
const segmentWork = 4 * 1024 * 1024

/** Shared by all guests. What is in it makes no difference to a result. */
const kept = new BoundedMap<string, { object: object; ballast: ArrayBuffer }>(keptObjects)

function decode(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value
  const [tag, content] = asList(value)
  if (tag === 'number') return Number(asText(content))
  if (tag === 'bigint') return BigInt(asText(content))
  if (tag === 'list') return asList(content).map(decode)
  if (tag !== 'fields') return undefined
  return Object.fromEntries(Object.entries(asRecord(content)).map(([name, field]) => [name, decode(field)]))
}

function parseShort(json: unknown): unknown {
  if (asText(json).length <= longestRecipe) return JSON.parse(json as string)
  throw new RangeError(`Locales and options are limited to ${longestRecipe} characters`)
}

function read(recipe: unknown): [IntlClass, locales: never, options: never] {
  const [name, locales, options] = asList(parseShort(recipe))
  return [oneOf(classes, name), decode(locales) as never, decode(options) as never]
}

function objectFor(recipe: unknown): object {
  // A formatter keeps the zone that it was made in.
  const key = `${asText(recipe)}${process.env.TZ}`
  const known = kept.get(key)
  if (known) return known.object
  const [Class, locales, options] = read(recipe)
  const object = new Class(locales, options)
  kept.set(key, { object, ballast: new ArrayBuffer(ballastBytes) }).weigh(key, 1)
  return object
}

function membersOf({ prototype }: IntlClass): IntlMembers {
  const { constructor: _, ...members } = Object.getOwnPropertyDescriptors(prototype)
  const names = Object.keys(members)
  return { methods: names.filter((name) => !members[name]?.get), getters: names.filter((name) => members[name]?.get) }
}

const segment = (recipe: unknown, text: string): Intl.Segments =>
  Intl.Segmenter.prototype.segment.call(objectFor(recipe), text)

function asciiOrder(collator: Intl.Collator): AsciiOrder | undefined {
  const { locale, usage, collation, ignorePunctuation, numeric } = collator.resolvedOptions()
  if (!plainLocales.test(locale) || usage !== 'sort' || collation !== 'default' || ignorePunctuation) return undefined
  const printable = Array.from({ length: 95 }, (_, at) => String.fromCharCode(32 + at))
  // With `numeric`, a digit's place depends on the digits after it.
  const sorted = printable.filter((each) => !(numeric ? /[A-Z\d]/ : /[A-Z]/).test(each)).sort(collator.compare)
  const ranks = Array.from({ length: 128 }, (_, code) => sorted.indexOf(String.fromCharCode(code).toLowerCase()) + 1)
  return { ranks, lowerToUpper: collator.compare('a', 'A') }
}

const toSegment = ({ index, segment, isWordLike }: Intl.SegmentData): Segment => [
  index,
  index + segment.length,
  isWordLike ?? null,
]

export function intlFunctions(budget: Budget): HostFunctions {
  function checkText(text: unknown): string {
    budget.afford(characterWeight * asText(text).length, 'work on a text')
    if ((text as string).length <= mostMarks || !tooManyMarks.test(text as string)) return text as string
    throw new RangeError(`A character is limited to ${mostMarks} combining marks`)
  }

  function checkArgument(object: object, value: unknown): void {
    if (Array.isArray(value)) budget.afford(2 * partWeight * value.length + 4 * budget.message, 'format a list')
    if (typeof value === 'bigint') budget.afford(partWeight * budget.message, 'format a number')
    if (typeof value !== 'string') return
    checkText(value)
    if (!(object instanceof Intl.NumberFormat)) return
    // A number in a string is exact, and all the zeros of its exponent may be written out.
    const exponent = Math.abs(Number(/e([+-]?\d+)\s*$/i.exec(value)?.[1] ?? 0))
    budget.afford(characterWeight * exponent + partWeight * value.length, 'format a number')
  }

  return {
    intlClasses: () => Object.fromEntries(Object.entries(classes).map(([name, Class]) => [name, membersOf(Class)])),

    /** With no member, it only checks the recipe. */
    intl(recipe, name, encoded) {
      const object = objectFor(recipe)
      if (name === null) return
      if (name === 'constructor' || !Object.hasOwn(Object.getPrototypeOf(object), asText(name))) return
      const args = asList(encoded).map(decode)
      for (const value of args) checkArgument(object, value)
      if (object instanceof Intl.DateTimeFormat && asText(name).endsWith('ToParts')) {
        checkDateParts(object, () => read(recipe)[2], asText(name))
      }
      const member: unknown = Reflect.get(object, name as string)
      const result = typeof member === 'function' ? member.apply(object, args) : member
      return result instanceof Intl.Locale ? result.toString() : result
    },

    asciiOrder: (recipe) => asciiOrder(objectFor(recipe) as Intl.Collator),

    segments(recipe, text) {
      const most = segmentWork / asText(text).length
      const found: Segment[] = []
      for (const each of segment(recipe, checkText(text))) if (found.push(toSegment(each)) >= most) break
      return found
    },

    segmentAt: (recipe, text, index) => toSegment(segment(recipe, checkText(text)).containing(asCount(index)) as never),

    supportedLocales(recipe) {
      const [Class, locales, options] = read(recipe)
      return Class.supportedLocalesOf(locales, options)
    },

    canonicalLocales: (json) => Intl.getCanonicalLocales(decode(parseShort(json)) as never),
    supportedValues: (key) => Intl.supportedValuesOf(asText(key) as never),
    defaultLocale: () => new Intl.Collator().resolvedOptions().locale,

    changeCase(text, json, toUpper) {
      const locales = decode(parseShort(json)) as never
      return toUpper ? checkText(text).toLocaleUpperCase(locales) : checkText(text).toLocaleLowerCase(locales)
    },
  }
}
