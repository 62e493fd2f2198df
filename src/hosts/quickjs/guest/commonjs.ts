import type { Core, Namespace } from './parts.ts'

interface Module {
  id: string
  filename: string
  path: string
  exports: unknown
  loaded: boolean
  parent: Module | null
  children: Module[]
  paths: string[]
  require?: (specifier: string) => unknown
}

const { defineProperty } = Object
/** For TypeScript that is compiled to CommonJS. */
const metaKey = Symbol.for('loadline.meta')

/** The whole stack, whatever the guest has configured. */
function currentStack(): string {
  const settings = Error as unknown as Record<string, unknown>
  const overrides = Object.entries({ stackTraceLimit: 10_000, prepareStackTrace: undefined })
  const saved = overrides.filter(([name]) => name in settings).map(([name]) => [name, settings[name]] as const)
  for (const [name, value] of overrides) if (name in settings) Reflect.set(settings, name, value)
  const { stack = '' } = new Error()
  for (const [name, value] of saved) Reflect.set(settings, name, value)
  return stack
}

export function create({ ask, info, evaluate, load, meta, data, createError }: Core) {
  const cache: Record<string, Module> = Object.create(null)
  const namespaces: Record<number, unknown> = Object.create(null)
  const running: number[] = []
  let mainModule: Module | undefined

  function requireModule(id: number): unknown {
    if (id in namespaces) return namespaces[id]
    ask('refuseRequireCycle', id, currentStack(), running)
    const evaluation = evaluate(id)
    if (evaluation instanceof Promise) {
      const message = `Cannot require ${info(id).key}: it, or a module that it imports, uses top-level await. Use import().`
      throw createError({ name: 'Error', message, code: 'ERR_REQUIRE_ASYNC_MODULE' })
    }
    const { namespace } = evaluation
    // Code compiled from ES modules looks for this mark before it trusts `default`.
    const needsMark = 'default' in namespace && !('__esModule' in namespace)
    if ('module.exports' in namespace) namespaces[id] = namespace['module.exports']
    else namespaces[id] = needsMark ? ask<Namespace>('markAsModule', id) : namespace
    return namespaces[id]
  }

  function checked(specifier: unknown): string {
    if (typeof specifier === 'string' && specifier !== '') return specifier
    const code = specifier === '' ? 'ERR_INVALID_ARG_VALUE' : 'ERR_INVALID_ARG_TYPE'
    throw createError({ name: 'TypeError', message: 'require() takes a string that is not empty', code })
  }

  function createRequire(id: number, module: Module) {
    const resolved: Record<string, number> = Object.create(null)
    const require = (specifier: string) => {
      resolved[checked(specifier)] ??= ask<number>('requireModule', id, specifier)
      return exportsOf(resolved[specifier] as number, module)
    }
    require.resolve = (specifier: string): string => ask('resolveRequire', id, checked(specifier))
    require.cache = cache
    require.main = mainModule
    return require
  }

  function createModule(id: number, parent: Module | null): Module {
    const { filename, dirname, main } = info(id)
    const module: Module = {
      id: id === main ? '.' : filename,
      filename,
      path: dirname,
      exports: {},
      loaded: false,
      parent,
      children: [],
      paths: [],
    }
    if (id === main) mainModule = module
    defineProperty(module, 'require', { value: createRequire(id, module), writable: true, configurable: true })
    return defineProperty(module, metaKey, { get: () => meta(id) })
  }

  /** What an ES module would have had as CommonJS. */
  function namesFor(id: number): object {
    const { filename, dirname, main } = info(id)
    if (main !== undefined) mainModule ??= createModule(main, null)
    const module = id === main ? (mainModule as Module) : createModule(id, mainModule ?? null)
    return { exports: module.exports, require: module.require, module, __filename: filename, __dirname: dirname }
  }

  function exportsOf(id: number, parent: Module | null = null): unknown {
    const { format, filename, dirname, cacheKey = filename } = info(id)
    if (format === 'module') return requireModule(id)
    if (format !== 'commonjs' && format !== 'json') return data(id)
    const cached = cache[cacheKey]
    if (cached) return cached.exports

    const module = createModule(id, parent)
    cache[cacheKey] = module
    running.push(id)
    try {
      if (format === 'json') {
        module.exports = ask('content', id)
      } else {
        const wrapper = ask<(...args: unknown[]) => void>('content', id)
        const variables: unknown[] = [module.exports, module.require, module, filename, dirname]
        if (wrapper.length > variables.length) variables.push(load.bind(null, id))
        wrapper.apply(module.exports, variables)
      }
    } catch (error) {
      delete cache[cacheKey]
      throw error
    } finally {
      running.pop()
    }
    module.loaded = true
    parent?.children.push(module)
    return module.exports
  }

  return { exportsOf, namesFor }
}
