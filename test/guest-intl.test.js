import assert from 'node:assert/strict'
import { test } from './support/engines.js'
import { printedBy, testLikeNode } from './support/like-node.js'

testLikeNode({
  async 'locale methods'() {
    const date = new Date(Date.UTC(2024, 1, 29, 15, 4, 5, 678))
    const forms = [
      undefined,
      { timeZone: 'Asia/Tokyo' },
      { year: '2-digit' },
      { hour: 'numeric', hour12: false },
      { era: 'long', timeZoneName: 'short' },
      { weekday: 'long', fractionalSecondDigits: 2 },
      Object.freeze({ year: undefined, calendar: 'buddhist' }),
    ]
    for (const locale of [undefined, 'de', ['xx', 'ar-EG'], new Intl.Locale('ja-JP-u-ca-japanese')]) {
      for (const options of forms) {
        show(['String', 'DateString', 'TimeString'].map((name) => date[`toLocale${name}`](locale, options)))
      }
      show([1234.5, -0, Number.NaN, -Infinity, 10n ** 25n].map((number) => number.toLocaleString(locale)))
      show([1e4, null, date, [0.5]].toLocaleString(locale), Float64Array.of(1e4, 0.5).toLocaleString(locale))
    }
    show(
      (1234.5).toLocaleString('en-IN', { style: 'currency', currency: 'EUR' }),
      new Date(Number.NaN).toLocaleString(),
    )
    show(date.toLocaleString('fr', { dateStyle: 'full' }), date.toLocaleTimeString('en', { timeStyle: 'long' }))
    const words = ['z', 'ä', 'a10', 'a2', 'B', 'b', '', '\ud800', 'a\0']
    for (const args of [[], ['sv'], ['de', { numeric: true, caseFirst: 'upper' }]]) {
      show(words.toSorted((a, b) => a.localeCompare(b, ...args)))
    }
    show('a'.localeCompare(), '1'.localeCompare(1), 'Iİ'.toLocaleLowerCase('tr'), 'iß'.toLocaleUpperCase(['tr']))
    show(''.localeCompare.name, Object.keys(String.prototype))
    await failures(
      () => date.toLocaleDateString('en', { timeStyle: 'long' }),
      () => date.toLocaleString('en', { timeZone: 'Nowhere' }),
      () => date.toLocaleString('en_US'),
      () => date.toLocaleString(null),
      () => (1).toLocaleString('en', { style: 'currency' }),
      () => Number.prototype.toLocaleString.call('1'),
      () => ''.localeCompare.call(null, 'a'),
    )
  },
  async 'the classes of Intl'() {
    const dates = Intl.DateTimeFormat('en-GB', Object.create({ dateStyle: 'medium', timeZone: 'America/New_York' }))
    show([0, new Date(1e12)].map(dates.format), dates.formatToParts(0), dates.formatRange(0, 1e9))
    show(dates.resolvedOptions(), Object.is(dates.format, dates.format), dates.format().length > 9)
    const numbers = new Intl.NumberFormat('de', { notation: 'compact', useGrouping: false, maximumFractionDigits: 2 })
    show([1234567, '12345678901234567890.5', 5n, Object(7n), { valueOf: () => 3 }, null, undefined].map(numbers.format))
    show(numbers.formatToParts(-1500), numbers.formatRange(1, 5000), numbers.resolvedOptions())
    const plurals = new Intl.PluralRules('pl')
    show([1, 2, 5, 1.5].map(plurals.select, plurals), plurals.resolvedOptions().pluralCategories)
    show(['b', 'A', 'a'].sort(new Intl.Collator('en', { sensitivity: 'base' }).compare))
    const relative = new Intl.RelativeTimeFormat('es', { numeric: 'auto' })
    show(relative.format(-1, 'day'), relative.format(-0, 'hours'), relative.formatToParts(3, 'week'))
    show(new Intl.ListFormat('en', { type: 'disjunction' }).format(new Set('abc')), new Intl.ListFormat().format())
    show(new Intl.DisplayNames('fr', { type: 'region' }).of('DE'))
    show(new Intl.DisplayNames('en', { type: 'region', fallback: 'none' }).of('QQ'))
    const locale = new Intl.Locale('zh-TW', { hourCycle: 'h12', numeric: true })
    show(`${locale}`, locale.script, locale.numeric, locale.maximize().script, `${new Intl.Locale(locale).minimize()}`)
    show(
      locale.weekInfo ?? locale.getWeekInfo(),
      Intl.DurationFormat && new Intl.DurationFormat('en').format({ days: 2 }),
    )
    show(Intl.getCanonicalLocales(['EN-us', locale]), Intl.supportedValuesOf('calendar'))
    show(Intl.Collator.supportedLocalesOf(['xx', 'de']), Object.getOwnPropertyNames(Intl).sort(), `${Intl} ${dates}`)
    class Own extends Intl.NumberFormat {}
    show(new Own('de').format(0.5), new Own() instanceof Own, dates instanceof Intl.DateTimeFormat, Own.prototype.name)
    await failures(
      () => Intl.PluralRules(),
      () => new Intl.Locale(),
      () => new Intl.DisplayNames('en'),
      () => new Intl.NumberFormat('en', null),
      () => new Intl.NumberFormat([1]),
      () => new Intl.NumberFormat('en', { maximumFractionDigits: Number.NaN }),
      () => new Intl.ListFormat().format([1]),
      () => dates.format(Number.NaN),
      () => dates.format(1n),
      () => numbers.format(Symbol()),
      () => dates.formatToParts.call(numbers, 0),
    )
  },
  'the order of texts, which the guest mostly decides by itself'() {
    let seed = 1
    const pick = (items) => {
      seed = (seed * 48271) % 2147483647
      return items[seed % items.length]
    }
    const pieces = [...'aAaAchCHlLnN019 _-<é·\u0303\u0338\0\t']
    const text = () => Array.from({ length: pick([0, 1, 2, 3]) }, () => pick(pieces)).join('')
    const pairs = Array.from({ length: 300 }, () => [text(), text()])
    for (const [at, [first]] of pairs.slice(0, 100).entries())
      pairs.push([first + text(), first.toUpperCase() + pairs[at][1]])
    const printable = Array.from({ length: 95 }, (_, at) => String.fromCharCode(126 - at))
    const settings = [{ numeric: true }, { sensitivity: 'base' }, { caseFirst: 'upper' }, { ignorePunctuation: true }]
    const locales = ['de', 'es', 'fr-CA', 'it', 'nl', 'pt-BR', 'cs', 'da', 'en-u-kn', 'en-US-u-va-posix']
    for (const args of [...locales.map((locale) => [locale]), ...settings.map((options) => ['en', options]), []]) {
      const { compare } = new Intl.Collator(...args)
      console.log(pairs.map(([a, b]) => compare(a, b) + 1).join(''), printable.toSorted(compare).join(''))
    }
  },
  segments() {
    const text = 'Dr. Who said: "it\'s 3.14!" 👨‍👩‍👧🇩🇪🇫🇷 e\u0301. 吾輩は猫である。ภาษาไทยง่าย\r\n'
    const long = `${text.repeat(70)}${'x'.repeat(5000)} ${'🇩🇪'.repeat(600)}`
    for (const granularity of ['grapheme', 'word', 'sentence']) {
      const segmenter = new Intl.Segmenter('en', { granularity })
      show([...segmenter.segment(text)], [...segmenter.segment('')])
      show([-1, 0, 30, 1e3].map((index) => segmenter.segment(text).containing(index)))
      show(Array.from(segmenter.segment(long), ({ index }) => index).join())
    }
  },
})

test("a guest's dates follow a change of the host's time zone", async (t) => {
  const { TZ } = process.env
  t.after(() => (TZ === undefined ? delete process.env.TZ : Object.assign(process.env, { TZ })))
  for (const [zone, time] of Object.entries({ 'Asia/Tokyo': '09:00:00', 'America/Lima': '19:00:00' })) {
    process.env.TZ = zone
    assert.equal(await printedBy("console.log(new Date(0).toLocaleTimeString('de'))"), `${time}\n`)
  }
})
