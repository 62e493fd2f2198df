// `toLocaleString` and its relatives, by way of Intl's classes, whose objects the host can keep between calls.
import type { Compare } from './collation.ts'
import type { WebParts } from './parts.ts'

interface Formatters {
  comparisonFor(locales: unknown, options: unknown): Compare
  format(className: string, locales: unknown, options: unknown, value: unknown): string
  changeCase(text: string, locales: unknown, toUpper: boolean): string
}

const halves = {
  date: { fields: ['weekday', 'year', 'month', 'day'], defaults: ['year', 'month', 'day'] },
  time: {
    fields: ['dayPeriod', 'hour', 'minute', 'second', 'fractionalSecondDigits'],
    defaults: ['hour', 'minute', 'second'],
  },
}

/** Options that show the halves in `shown` in full, unless they already name a part of one. */
function withDefaults(given: unknown, shown: (keyof typeof halves)[]): object {
  if (given === null) throw new TypeError('The options cannot be null')
  const options: Record<string, unknown> = Object.create(Object(given))
  const styled = (['date', 'time'] as const).filter((half) => options[`${half}Style`] !== undefined)
  const unwanted = styled.find((half) => !shown.includes(half))
  if (unwanted) throw new TypeError(`Invalid option : ${unwanted}Style`)
  const names = shown.some((half) => halves[half].fields.some((field) => options[field] !== undefined))
  if (styled.length > 0 || names) return options
  for (const field of shown.flatMap((half) => halves[half].defaults)) {
    Object.defineProperty(options, field, { value: 'numeric' })
  }
  return options
}

function toThisText(self: unknown): string {
  if (self === undefined || self === null) throw new TypeError(`A method of String was called on ${self}`)
  return `${self}`
}

/** By the name of the class and the method. Each takes `this` first. */
export function localeMethodsFor({ comparisonFor, format, changeCase }: Formatters): WebParts['intl']['localeMethods'] {
  const formatDate =
    (...shown: (keyof typeof halves)[]) =>
    (date: unknown, locales: unknown, options: unknown) => {
      const time = Date.prototype.getTime.call(date)
      return Number.isNaN(time) ? 'Invalid Date' : format('DateTimeFormat', locales, withDefaults(options, shown), time)
    }

  function formatList(list: unknown, locales: unknown, options: unknown): string {
    const toText = (item: Date | null | undefined) => item?.toLocaleString(locales as string, options as object) ?? ''
    return Array.from(list as Date[], toText).join()
  }

  return {
    'Array.toLocaleString': formatList,
    'TypedArray.toLocaleString': formatList,
    'BigInt.toLocaleString': (value, locales, options) =>
      format('NumberFormat', locales, options, BigInt.prototype.valueOf.call(value)),
    'Number.toLocaleString': (value, locales, options) =>
      format('NumberFormat', locales, options, Number.prototype.valueOf.call(value)),
    'Date.toLocaleString': formatDate('date', 'time'),
    'Date.toLocaleDateString': formatDate('date'),
    'Date.toLocaleTimeString': formatDate('time'),
    'String.localeCompare': (text, other, locales, options) =>
      comparisonFor(locales, options)(toThisText(text), `${other}`),
    'String.toLocaleLowerCase': (text, locales) => changeCase(toThisText(text), locales, false),
    'String.toLocaleUpperCase': (text, locales) => changeCase(toThisText(text), locales, true),
  }
}
