import { isAbsolute, join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import {
  type Basis,
  BoundedMap,
  checkOptions,
  defineLoader,
  isName,
  isRecord,
  type LoaderError,
  type LoaderRequest,
  type LoaderResult,
  nameRule,
  optional,
  orNothing,
  type Parent,
  packageNameOf,
  remember,
  stringRule,
  types,
} from '../../src/loader/index.ts'
import { restingOn } from '../errors.ts'

/** A specifier from the root, or a module's source. */
type Replacement = string | { source: string; type: string | undefined }

const rememberedTables = 256
const sourceRules = { source: stringRule, type: optional(nameRule) }

const isPath = (name: string): boolean => /^\.\.?\//.test(name) || isAbsolute(name)

/**
 * Swaps modules by key, however they are imported.
 *
 *     { use: 'loadline:mock', options: { modules: { './clock.js': './fake-clock.js' } } }
 */
export default defineLoader((options, _host, { base, disk, packages }) => {
  const { modules } = checkOptions(options, { modules: ['an object of replacements', isRecord] })
  const mocks = Object.entries(modules as object).map(([name, mock]): [string, Replacement] => [
    name,
    isName(mock) ? mock : checkOptions(mock, sourceRules, `options.modules['${name}']`),
  ])
  let namesBasis: Basis | undefined
  const referrer = pathToFileURL(join(base, '/')).href
  /** The mocks by key. A package's key depends on the request's kind and platform, and on its scope's root. */
  const tables = new BoundedMap<string, Promise<Map<string, Replacement>>>(rememberedTables)

  async function keyOf(name: string, { kind, scope }: LoaderRequest, parent: Parent): Promise<string> {
    if (URL.canParse(name) && !isPath(name)) return name
    try {
      return (await parent.resolve({ referrer, specifier: name, kind })).key
    } catch (error) {
      // A package need not be installed, but a wrong path would leave the real module running unnoticed.
      // What lies outside a scope's own root cannot run there.
      if (isPath(name) && !(scope?.root && (error as LoaderError).code === 'ERR_IMPORT_DENIED')) throw error
      return name
    }
  }

  /** A table outlasts the request that made it, so every answer rests on where the mocked names lead. */
  function basisOfNames(): Basis {
    const look = (name: string): unknown => {
      if (isPath(name)) return disk.locate(resolve(base, name))
      const folder = packages.installedAt(packageNameOf(name), base)
      return folder ? packages.manifestIn(folder) : packages.scopeOf(base)
    }
    namesBasis ??= disk.track(() => mocks.map(([name]) => orNothing(() => look(name))))[1]
    return namesBasis
  }

  async function makeTable(request: LoaderRequest, parent: Parent): Promise<Map<string, Replacement>> {
    const rows = mocks.map(async ([original, mock]) => [await keyOf(original, request, parent), mock] as const)
    return new Map(await Promise.all(rows))
  }

  async function swap(request: LoaderRequest, parent: Parent): Promise<LoaderResult> {
    const name = `${request.kind} ${request.platform} ${request.scope?.root ?? ''}`
    const table = await remember(tables, name, () => makeTable(request, parent))
    tables.weigh(name, 1)
    const found = table.has(request.specifier) ? undefined : await parent.resolve(request)
    const key = found?.key ?? request.specifier
    const replacement = table.get(key)
    if (replacement !== undefined) {
      const mock = isName(replacement)
        ? await parent.resolve({ ...request, referrer, specifier: replacement })
        : { key: `mock:${key}`, type: replacement.type ?? types.javascript, body: replacement.source }
      // A mock that imports its original gets it.
      if (mock.key !== request.referrer) return mock
    }
    return found ?? parent.resolve(request)
  }

  return {
    resolve: (request, parent) => restingOn(basisOfNames(), swap(request, parent)),
    invalidate() {
      tables.clear()
      namesBasis = undefined
    },
  }
})
