import type { Callback, Core } from './parts.ts'
import { addToSnapshot, type Extent, isObject, type Snapshot } from './snapshot.ts'

type Options = { [Name in keyof Extent]?: Extent[Name] | null }

const usual: Extent = { depth: 2, maxArrayLength: 100, showHidden: false, customInspect: true }
const detailed: Options = { depth: 4, showHidden: true }
const tabular: Options = { depth: 2, maxArrayLength: Infinity }

/** Whether `%s` calls the object's `toString`, rather than inspecting it. */
function hasOwnText(object: object): boolean {
  if (typeof object === 'function') return true
  let holder: object | null = object
  while (holder && !Object.hasOwn(holder, 'toString') && !Object.hasOwn(holder, Symbol.toPrimitive)) {
    holder = Object.getPrototypeOf(holder)
  }
  if (!holder || holder === Date.prototype) return false
  return !`${holder.toString}`.includes('[native code]') || Object.hasOwn(holder, Symbol.toPrimitive)
}

function toJson(value: unknown): string {
  try {
    return `${JSON.stringify(value)}`
  } catch (error) {
    if (error instanceof TypeError && error.message.includes('circular')) return '[Circular]'
    throw error
  }
}

/** Applies the conversions that run the program's own code, which the host cannot. Gives the extent of each `%o`. */
function convertForFormat(values: unknown[]): Options[] {
  const extents: Options[] = []
  let index = 0
  if (typeof values[0] !== 'string') return extents
  values[0] = values[0].replace(/%[sdifjoOc%]/g, (specifier) => {
    if (specifier === '%%' || ++index >= values.length) return specifier
    const value = values[index]
    if (!isObject(value)) return specifier
    if (specifier === '%o') extents[index] = detailed
    else if (specifier === '%d') values[index] = Number(value)
    else if (specifier === '%i' || specifier === '%f' || (specifier === '%s' && hasOwnText(value)))
      values[index] = String(value)
    else if (specifier === '%j') values[index] = toJson(value)
    return specifier === '%j' ? '%s' : specifier
  })
  return extents
}

function formatDuration(ms: number): string {
  return ms < 1000 ? `${Number(ms.toFixed(3))}ms` : `${(ms / 1000).toFixed(3)}s`
}

export function create({ ask, natives }: Core) {
  // Kept here, where the guest's memory limit covers them.
  const counts = new Map<string, number>()
  const stopwatches = new Map<string, number>()
  let indent = ''
  /** `util.inspect.defaultOptions` */
  const defaults: Options = { ...usual }

  /** What the host needs to print values. `extents` overrides the options for single values. */
  function describe(values: unknown[], extents: Options[], given?: Options): [Snapshot, options: object] {
    const options = { ...defaults, ...given }
    const snapshot: Snapshot = { values: [], objects: [] }
    for (const [index, value] of values.entries()) {
      const all = { ...options, ...extents[index] }
      const { depth = usual.depth, maxArrayLength = usual.maxArrayLength } = all
      const extent = { ...all, depth: depth ?? Infinity, maxArrayLength: maxArrayLength ?? Infinity }
      addToSnapshot(snapshot, value, extent as Extent, { inspect, natives })
    }
    // JSON turns Infinity into null, which means the same to `inspect` everywhere but here.
    const isUnbroken = Reflect.get(options, 'breakLength') === Infinity
    return [snapshot, isUnbroken ? { ...options, breakLength: Number.MAX_VALUE } : options]
  }

  const format = (values: unknown[], options?: Options): string =>
    ask('format', ...describe(values, convertForFormat(values), options))

  const inspect = (value: unknown, options?: Options): string => ask('format', ...describe(['%O', value], [], options))

  const printer =
    (stream: string) =>
    (...values: unknown[]): void =>
      ask('print', stream, indent, ...describe(values, convertForFormat(values)))
  const log = printer('stdout')
  const warn = printer('stderr')

  const labelled = (label: string, values: unknown[]): unknown[] =>
    typeof values[0] === 'string' ? [`${label}: ${values[0]}`, ...values.slice(1)] : [label, ...values]

  function group(...label: unknown[]): void {
    if (label.length > 0) log(...label)
    indent += '  '
  }

  function timeLog(label: unknown = 'default', ...values: unknown[]): void {
    const started = stopwatches.get(`${label}`)
    if (started === undefined) warn(`Warning: No such label '${label}' for console.time()`)
    else log('%s: %s', `${label}`, formatDuration(ask<number>('now') - started), ...values)
  }

  const methods: Record<string, Callback> = {
    log,
    info: log,
    debug: log,
    dirxml: log,
    warn,
    error: warn,
    dir: (value, options) => log(inspect(value, { customInspect: false, ...(options as Options) })),
    table(rows, columns) {
      if (isObject(rows)) log(ask('table', describe([rows, columns], [tabular], usual)[0]))
      else log(rows)
    },
    trace(...values) {
      warn(...labelled('Trace', values))
      const callers = `${new Error().stack}`.trimEnd()
      if (callers) warn(callers)
    },
    assert(isTrue, ...values) {
      if (!isTrue) warn(...labelled('Assertion failed', values))
    },
    count(label = 'default') {
      const count = (counts.get(`${label}`) ?? 0) + 1
      counts.set(`${label}`, count)
      log(`${label}: ${count}`)
    },
    countReset: (label = 'default') => counts.delete(`${label}`),
    group,
    groupCollapsed: group,
    groupEnd() {
      indent = indent.slice(2)
    },
    time(label = 'default') {
      if (stopwatches.has(`${label}`)) warn(`Warning: Label '${label}' already exists for console.time()`)
      else stopwatches.set(`${label}`, ask('now'))
    },
    timeLog,
    timeEnd(label = 'default') {
      timeLog(label)
      stopwatches.delete(`${label}`)
    },
  }
  return { methods, defaults, inspect, format }
}
