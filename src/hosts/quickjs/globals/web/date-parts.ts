// V8 ends the process if it splits a date into parts and the locale's pattern has a field that it does not know, as some
// Burmese and Gaelic ones do. Nothing shows a pattern, so a child process tries each doubtful formatter first.
import { BoundedMap } from '../../../../system/maps.ts'

const keptCharacters = 256 * 1024
const trialTimeout = 10_000
/** Libraries find a zone's offset with these, and their Gregorian patterns are sound. */
const soundLocales = /^en(-US)?(-u-.*)?$/
/** So are those for single dates in these, in the versions of CLDR that were searched. Version 48 spoilt de-CH. */
const searchedLocales =
  `ar bg bn ca cs da de de-AT el en-AU en-CA en-GB en-IE en-IN en-NZ es es-419 es-MX fi fr fr-BE fr-CA fr-CH he hi hr hu id
  it ja ko nb nl nl-BE pl pt pt-PT ro ru sk sv tr uk vi zh zh-HK zh-TW`.split(/\s+/)
const isSearchedVersion = /^4[678]\./.test(process.versions.cldr ?? '')

const isSearched = (locale: string): boolean =>
  isSearchedVersion && searchedLocales.includes(new Intl.Locale(locale).minimize().baseName)

/** A range has a pattern for each unit that can be the largest in which its ends differ, from none to the era. */
const trial = `
  const [locale, options, method] = JSON.parse(process.argv[1])
  const format = new Intl.DateTimeFormat(locale, { ...options, timeZone: 'UTC' })
  for (const start of [Date.UTC(2021, 2, 10, 2), Date.UTC(2022, 6, 17, 2)]) {
    for (const span of [0, 100, 1e3, 6e4, 36e5, 432e5, 864e5, 3e9, 4e10, 2e12, 7e13]) {
      try { format[method](span < 1e12 ? start : start - span, span < 1e12 ? start + span : start) } catch {}
    }
  }
  process.stdout.write('sound')`

const verdicts = new BoundedMap<string, boolean>(keptCharacters)
/** The methods that have passed for a formatter. */
const passed = new WeakMap<object, string[]>()

function isSound(format: Intl.DateTimeFormat, options: object, method: string): boolean {
  const { locale, calendar } = format.resolvedOptions()
  if (calendar === 'gregory' && (soundLocales.test(locale) || (method === 'formatToParts' && isSearched(locale))))
    return true
  // An executable has no Node to start, and its process is its one program's.
  if (process.getBuiltinModule('node:sea').isSea()) return true
  const key = JSON.stringify([locale, { ...options, timeZone: undefined }, method])
  const known = verdicts.get(key)
  if (known !== undefined) return known
  const { stdout, error } = process
    .getBuiltinModule('node:child_process')
    .spawnSync(process.execPath, ['-e', trial, key], {
      env: { ...process.env, NODE_OPTIONS: '', ELECTRON_RUN_AS_NODE: '1' },
      stdio: ['ignore', 'pipe', 'ignore'],
      timeout: trialTimeout,
    })
  if (error) throw new Error(`${method} needs a child process for this locale, and that failed: ${Object(error).code}`)
  const verdict = `${stdout}` === 'sound'
  verdicts.set(key, verdict).weigh(key, key.length)
  return verdict
}

/** To be called before `formatToParts` or `formatRangeToParts`. */
export function checkDateParts(format: Intl.DateTimeFormat, options: () => object, method: string): void {
  const methods = passed.get(format) ?? []
  if (methods.includes(method)) return
  if (!isSound(format, options(), method)) {
    throw new RangeError(`This Node cannot do ${method} for ${format.resolvedOptions().locale} with these options`)
  }
  passed.set(format, [...methods, method])
}
