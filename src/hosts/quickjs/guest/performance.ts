// `performance` and `navigator`. Many libraries look at them as they load, so they need nothing from the web bundle.
import type { Core } from './parts.ts'
import { checkInternal, expose, internal } from './web/interfaces.ts'

type Entry = Pick<PerformanceMark, 'name' | 'entryType' | 'startTime' | 'duration' | 'detail'>

export function create({ ask, use }: Core): object {
  const now = (): number => ask('now')
  const timeOrigin = Date.now() - now()
  let entries: Entry[] = []

  const matches = (entry: Entry, type?: string, name?: string): boolean =>
    (type === undefined || entry.entryType === type) && (name === undefined || entry.name === `${name}`)
  const find = (type?: string, name?: string): Entry[] =>
    entries.filter((entry) => matches(entry, type, name)).sort((a, b) => a.startTime - b.startTime)

  function add(name: unknown, entryType: string, startTime: number, duration: number, detail: unknown = null): Entry {
    const entry = { name: `${name}`, entryType, startTime, duration, detail }
    entries.push(entry)
    return entry
  }

  function timeOf(mark: string | number | undefined): number | undefined {
    if (typeof mark !== 'string') return mark
    const entry = entries.findLast((each) => matches(each, 'mark', mark))
    if (entry) return entry.startTime
    throw new (use('exception').DOMException)(`The "${mark}" performance mark has not been set`, 'SyntaxError')
  }

  class Performance {
    constructor(token?: unknown) {
      checkInternal(token)
    }

    get timeOrigin(): number {
      return timeOrigin
    }
  }

  Object.assign(Performance.prototype, {
    now,
    toJSON: () => ({ timeOrigin }),
    mark: (name: string, options?: PerformanceMarkOptions) =>
      add(name, 'mark', options?.startTime ?? now(), 0, options?.detail),
    measure(name: string, first?: string | PerformanceMeasureOptions, last?: string): Entry {
      const options = typeof first === 'object' && first !== null ? first : { start: first ?? undefined }
      const { duration } = options
      const [start, given] = [timeOf(options.start), timeOf(options.end ?? last)]
      const end = given ?? (start === undefined || duration === undefined ? now() : start + duration)
      const startTime = start ?? (duration === undefined ? 0 : end - duration)
      return add(name, 'measure', startTime, end - startTime, options.detail)
    },
    getEntries: () => find(),
    getEntriesByType: (type: string) => find(`${type}`),
    getEntriesByName: (name: string, type?: string) => find(type, `${name}`),
    clearMarks(name?: string): void {
      entries = entries.filter((entry) => !matches(entry, 'mark', name))
    },
    clearMeasures(name?: string): void {
      entries = entries.filter((entry) => !matches(entry, 'measure', name))
    },
  })

  let target: EventTarget | undefined
  for (const method of ['addEventListener', 'removeEventListener', 'dispatchEvent'] as const) {
    Reflect.set(Performance.prototype, method, (...args: unknown[]) => {
      target ??= new (use('events').EventTarget)()
      return Reflect.apply(target[method], target, args)
    })
  }

  class Navigator {
    constructor(token?: unknown) {
      checkInternal(token)
    }

    get userAgent(): string {
      return 'loadline'
    }

    get language(): string {
      return ask('web', 'defaultLocale', [])
    }

    get languages(): string[] {
      return [this.language]
    }
  }

  const classes = expose({ Navigator, Performance })
  return { ...classes, navigator: new Navigator(internal), performance: new Performance(internal) }
}
