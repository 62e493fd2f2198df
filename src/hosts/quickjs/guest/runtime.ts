// The guest's half of the module system, and its one way to the host. It adds nothing to the global object.
import { newError } from '../../../protocol/tagged.ts'
import { type CallHost, type ErrorRecord, failureMark, type GuestRuntime, type Natives } from '../contract.ts'
import type { Core, Evaluation, ModuleInfo, Namespace, Parts } from './parts.ts'

type Bundle = (module: { exports?: { create(core: Core): unknown } }) => void

const { parse, stringify } = JSON
const { assign, create, defineProperty, hasOwn, keys, setPrototypeOf } = Object
const NativePromise = Promise
const { then } = Promise.prototype
const commonjsKey = Symbol.for('loadline.commonjs')

/** Keeps results in an object with no prototype, where a guest that patches Map cannot reach them. */
function memoize<T>(compute: (id: number) => T): (id: number) => T {
  const results: Record<number, T> = create(null)
  return (id) => {
    if (!(id in results)) results[id] = compute(id)
    return results[id] as T
  }
}

function attributesOf(options: unknown): Record<string, string> {
  if (options !== undefined && Object(options) !== options) throw new TypeError('import() options must be an object')
  const { with: attributes = {} } = (options ?? {}) as { with?: object }
  if (Object(attributes) !== attributes) throw new TypeError('The "with" option of import() must be an object')
  const entries = Object.entries(attributes)
  if (entries.some(([, value]) => typeof value !== 'string')) throw new TypeError('Import attributes must be strings')
  return setPrototypeOf(Object.fromEntries(entries), null)
}

/** As JSON. The engine's own `stringify` is slow on a list, and most calls have a module's id and perhaps a name. */
function listOf(args: unknown[]): string {
  const first = args[0]
  if (args.length === 1 && typeof first === 'number' && first >>> 0 === first) return `[${first}]`
  if (args.length === 2 && typeof first === 'number' && first >>> 0 === first && typeof args[1] === 'string')
    return `[${first},${stringify(args[1])}]`
  // With no prototype, the list has no `toJSON` through which a guest could ask as another module.
  return stringify(setPrototypeOf(args, null))
}

export function install(host: CallHost, ...natives: Natives): GuestRuntime {
  const [forgetRejections] = natives
  const loaded: Partial<Parts> = create(null)
  const waiting: Record<string, () => void> = create(null)
  const namespaces: Record<string, Namespace> = create(null)
  const hostIds = new WeakMap<object, number | undefined>()

  function ask<T>(name: string, ...args: unknown[]): T {
    const result = host(name, listOf(args))
    if (typeof result !== 'string') return result as T
    if (result[0] === failureMark) throw createError(parse(result.slice(1)))
    return parse(result)
  }

  const outcomeOf: Core['outcomeOf'] = (call) =>
    new NativePromise((resolve, reject) => {
      waiting[call] = () => {
        delete waiting[call]
        try {
          resolve(ask('outcome'))
        } catch (error) {
          reject(error)
        }
      }
    })

  function use<Name extends keyof Parts>(name: Name): Parts[Name] {
    if (!loaded[name]) {
      const module: Parameters<Bundle>[0] = {}
      // A polyfill looks for the global that it is about to supply, and must find nothing.
      loaded[name] = {} as never
      try {
        ask<Bundle>('part', name)(module)
      } finally {
        delete loaded[name]
      }
      loaded[name] = module.exports?.create(core) as never
    }
    return loaded[name] as Parts[Name]
  }

  function createError({ name, message, code, stack, fields, id }: ErrorRecord): Error {
    const error = assign(newError(name, message), code !== undefined && { code })
    if (stack !== undefined) error.stack = stack
    if (fields) use('hostValues').addFields(error, fields)
    hostIds.set(error, id)
    return error
  }

  /** Never throws, whatever was thrown. */
  function describeError(thrown: unknown, depth = 0): ErrorRecord {
    const text = (value: unknown) => (typeof value === 'string' ? value : undefined)
    try {
      const { name, message, stack, code, cause, errors, fileName } = Object(thrown)
      if (typeof message !== 'string') {
        return { name: 'Error', message: text(thrown) ?? (loaded.globals ? use('console').inspect : String)(thrown) }
      }
      const hasFields = errors || keys(thrown as object).some((key) => key !== 'code' && key !== 'name')
      return {
        name: text(name) ?? 'Error',
        message,
        stack: text(stack),
        code: typeof code === 'number' ? code : text(code),
        cause: cause === undefined || depth > 8 ? undefined : describeError(cause, depth + 1),
        fields: hasFields ? use('hostValues').packThrown(thrown) : undefined,
        fileName: text(fileName),
        id: hostIds.get(thrown as object),
      }
    } catch {
      return { name: 'Error', message: 'The program threw a value that cannot be read' }
    }
  }

  const info = memoize((id) => ask<ModuleInfo>('describeModule', id))
  const attempt = memoize((id): { evaluation: Evaluation } | { error: unknown } => {
    try {
      const evaluation = ask<Evaluation>('evaluateModule', id)
      if (!forgetRejections || !(evaluation instanceof NativePromise)) return { evaluation }
      const watched = then.call(evaluation, undefined, (error) => {
        forgetRejections(error)
        throw error
      })
      // `require` starts such a module, and does not wait for it.
      then.call(watched, undefined, () => {})
      return { evaluation: watched as Evaluation }
    } catch (error) {
      return { error }
    }
  })
  const evaluate = (id: number): Evaluation => {
    const outcome = attempt(id)
    if ('error' in outcome) throw outcome.error
    return outcome.evaluation
  }
  const load: Core['load'] = async (id, specifier, options) => {
    const text = `${specifier}`
    const attributes = attributesOf(options)
    // The importer's own code finishes first.
    await undefined
    return namespaceOf(ask('importModule', id, text, attributes))
  }
  /** The host gives a module's id, or a call that will. */
  async function namespaceOf(found: number | [call: number]): Promise<Namespace> {
    return (await evaluate(typeof found === 'number' ? found : await outcomeOf(found[0]))).namespace
  }
  const data = memoize((id): unknown => {
    const { format, key } = info(id)
    if (format === 'builtin') return use(key as `node:${string}`)
    if (format === 'bytes') return new Uint8Array(ask<ArrayBuffer>('content', id))
    return format === 'host' ? use('hostValues').unpackModule(ask('content', id)) : ask('content', id)
  })
  const meta = memoize((id) => {
    const { key, filename, dirname, main } = info(id)
    const resolve = (specifier: unknown): string => ask('resolveImport', id, `${specifier}`)
    const paths = key.startsWith('file:') && { dirname, filename }
    return withCommonjs({ __proto__: null, ...paths, main: id === main, resolve, url: key }, id)
  })
  /** For TypeScript that is compiled to an ES module, and uses CommonJS's names. */
  const withCommonjs = (target: object, id: number): object =>
    defineProperty(target, commonjsKey, { value: () => use('commonjs').namesFor(id) })
  const core: Core = { ask, outcomeOf, use, info, evaluate, load, meta, data, createError, describeError, natives }

  ask<{ set(runtime: object): void }>('runtimeModule').set({
    load,
    meta,
    value: (id: number) => (/^(commonjs|json)$/.test(info(id).format) ? use('commonjs').exportsOf(id) : data(id)),
    pick(exports: Namespace, name: string) {
      try {
        return hasOwn(exports, name) ? exports[name] : undefined
      } catch {
        // As in Node, a getter that throws leaves its name undefined.
        return undefined
      }
    },
  })

  async function evaluateEntry(id: number): Promise<void> {
    try {
      const evaluation = evaluate(id)
      namespaces[id] = (evaluation instanceof NativePromise ? await evaluation : evaluation).namespace
      ask('entrySettled', id)
    } catch (error) {
      ask('entrySettled', id, describeError(error))
    }
  }

  const runtime: GuestRuntime = {
    createError: (json) => createError(parse(json)),
    describeError: (error) => stringify(describeError(error)),
    fillMeta: (target, id) => void withCommonjs(assign(target, meta(+id)), +id),
    importModule: async (json) => namespaceOf(ask('importModuleFrom', json)),
    evaluateEntry: (id) => void evaluateEntry(+id),
    namespace: (id) => namespaces[id],
    copyExports: (id) => stringify(use('hostValues').packExports(namespaces[id] ?? {})),
    prepareCalls: (id) => void assign(runtime, use('calls').of(namespaces[id] ?? {}, +id)),
    settle: (call) => waiting[call]?.(),
    installGlobals: () => void use('globals'),
    nextTimerDelay: () => loaded.timers?.nextDelay() ?? -1,
    hasReferencedTimer: () => loaded.timers?.hasReferenced() ?? false,
    chooseTimer: () => loaded.timers?.choose() ?? -1,
    runTimer: () => loaded.timers?.run(),
    dropTimers: (json) => loaded.timers?.drop(parse(json)),
    runTicks: () => loaded.timers?.runTicks() ?? false,
  }
  // A guest could otherwise catch the methods that are added later.
  return setPrototypeOf(runtime, null)
}
