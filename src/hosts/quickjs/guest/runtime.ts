// The guest's half of the module system. It adds nothing to the global object.
import type { CallHost, GuestRuntime, Natives } from '../engine.ts'
import type { Call, GuestControls } from '../globals/contract.ts'
import type { CallOutcome } from '../host-functions.ts'
import type { Format } from '../modules/catalog.ts'
import { createError, describeError } from './errors.ts'

export type Namespace = Record<string, unknown>
export type Evaluation = { namespace: Namespace } | Promise<{ namespace: Namespace }>

export interface ModuleInfo {
  key: string
  format: Format
  filename: string
  dirname: string
  /** The id of the main module. */
  main: number | undefined
}

/** What the parts that load on first use get from this one. */
export interface Core {
  ask<T>(name: string, ...args: unknown[]): T
  info(id: number): ModuleInfo
  evaluate(id: number): Evaluation
  load(id: number, specifier: unknown, options?: unknown): Promise<unknown>
  /** The value of a module that is not code. */
  data(id: number): unknown
  createError: typeof createError
}

const { parse, stringify } = JSON
const { assign, hasOwn, setPrototypeOf } = Object
const NativePromise = Promise
const { then } = Promise.prototype

/** Keeps results in an object with no prototype, where a guest that patches Map cannot reach them. */
function memoize<T>(compute: (id: number) => T): (id: number) => T {
  const results: Record<number, T> = Object.create(null)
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

export function install(host: CallHost, { peekPromise, forgetRejections }: Natives): GuestRuntime {
  // With no prototype, the list has no `toJSON` through which a guest could ask as another module.
  const ask = <T>(name: string, ...args: unknown[]) => host(name, stringify(setPrototypeOf(args, null))) as T
  const exportsOf = <T>(bundle: (module: object) => void): T => {
    const module = { exports: undefined as T }
    bundle(module)
    return module.exports
  }
  const part = <T extends { create(core: Core): unknown }>(name: string) =>
    memoize(() => exportsOf<T>(ask('runtimePart', name)).create(core) as ReturnType<T['create']>).bind(null, 0)
  const commonjs = part<typeof import('./commonjs.ts')>('commonjs')
  const hostValues = part<typeof import('./host-values.ts')>('hostValues')
  let globals: GuestControls | undefined

  const info = memoize((id): ModuleInfo => parse(ask('describeModule', id)))
  const outcomeOf = memoize((id): { evaluation: Evaluation } | { error: unknown } => {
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
    const outcome = outcomeOf(id)
    if ('error' in outcome) throw outcome.error
    return outcome.evaluation
  }
  const load: Core['load'] = async (id, specifier, options) => {
    const text = `${specifier}`
    const attributes = attributesOf(options)
    // The importer's own code finishes first.
    await undefined
    return (await evaluate(+ask<string>('findModule', id, text, 'import', attributes))).namespace
  }
  const data = memoize((id): unknown => {
    const { format } = info(id)
    if (format === 'bytes') return new Uint8Array(ask<ArrayBuffer>('content', id))
    const value = parse(ask('content', id))
    return format === 'host' ? hostValues().decode(value) : value
  })
  const meta = memoize((id) => {
    const { key, filename, dirname, main } = info(id)
    const resolve = (specifier: unknown): string => parse(ask('resolveImport', id, `${specifier}`))
    const paths = key.startsWith('file:') && { dirname, filename }
    return { __proto__: null, ...paths, main: id === main, resolve, url: key }
  })
  const core: Core = { ask, info, evaluate, load, data, createError }

  ask<{ set(runtime: object): void }>('runtimeModule').set({
    load,
    meta,
    value: (id: number) => (/^(commonjs|json)$/.test(info(id).format) ? commonjs().exportsOf(id) : data(id)),
    pick(exports: Namespace, name: string) {
      try {
        return hasOwn(exports, name) ? exports[name] : undefined
      } catch {
        // As in Node, a getter that throws leaves its name undefined.
        return undefined
      }
    },
  })

  const describe = (error: unknown) => describeError(error, globals?.inspect ?? String)
  const namespaces: Record<number, Namespace> = Object.create(null)
  const commands: Record<string, (...args: never[]) => unknown> = {
    async evaluateEntry(id: number) {
      try {
        const evaluation = evaluate(id)
        namespaces[id] = (evaluation instanceof NativePromise ? await evaluation : evaluation).namespace
        ask('entrySettled', id)
      } catch (error) {
        ask('entrySettled', id, describe(error))
      }
    },
    namespace: (id: number) => namespaces[id],
    copyExports: (id: number) => hostValues().copyExports(namespaces[id] ?? {}),
    settle: (call: number, outcome: CallOutcome) => hostValues().settle(call, outcome),
    installGlobals() {
      const bundle = exportsOf<typeof import('../globals/guest/boot.ts')>(ask('globals'))
      globals = bundle.install(host as Call, (source) => host('script', source), peekPromise)
    },
    nextTimerDelay: () => globals?.nextTimerDelay(),
    hasTicks: () => globals?.hasTicks(),
    runNextTimer: () => globals?.runNextTimer(),
    settleFetch: (id: number) => globals?.settleFetch(id),
    exitCode: () => globals?.exitCode(),
  }

  return {
    dispatch(name, json) {
      const result = commands[name]?.(...(parse(json) as never[]))
      return name === 'evaluateEntry' ? undefined : result
    },
    createError: (json) => createError(parse(json)),
    describeError: (error) => stringify(describe(error)),
    fillMeta: (target, id) => void assign(target, meta(+id)),
    importModule: async (json) => (await evaluate(+(host('findModuleFrom', json) as string))).namespace,
  }
}
