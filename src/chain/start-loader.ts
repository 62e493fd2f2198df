import { statSync } from 'node:fs'
import { isAbsolute, join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { HostFunctions, Loader, LoaderContext, LoaderFactory } from '../loader/types.ts'
import { decodeData } from '../protocol/decode-data.ts'
import { describeValue, LoaderError } from '../protocol/errors.ts'
import { isShipped, type LoaderPlan } from '../protocol/plan.ts'
import { shipped } from './shipped.ts'

const shape = 'export default (options, host) => ({ async resolve(request, parent) { ... } })'

/** Imports a loader and calls its factory. */
export async function startLoader(plan: LoaderPlan, host: HostFunctions, context: LoaderContext): Promise<Loader> {
  const { default: factory } = await importLoader(plan.use, context.base)
  if (typeof factory !== 'function') throw misshapen(`its default export is ${describeValue(factory)}`)
  const loader = await (factory as LoaderFactory)(decodeData(plan.options) ?? {}, host, context)
  if (typeof loader?.resolve !== 'function') throw misshapen(`its default export returned ${describeValue(loader)}`)
  return loader
}

function misshapen(problem: string): TypeError {
  return new TypeError(`${problem}. A loader has the form: ${shape}`)
}

async function importLoader(use: string, base: string): Promise<{ default?: unknown }> {
  if (!isShipped(use)) return import(locate(use, base))
  const load = shipped[use]
  if (load) return load()
  const message = `there is no such loader. Those shipped are ${Object.keys(shipped).join(', ')}`
  throw new LoaderError(message, { code: 'ERR_MODULE_NOT_FOUND' })
}

function locate(use: string, base: string): string {
  if (/^(file|data):/.test(use)) return use
  const path = resolve(base, use)
  if (statSync(path, { throwIfNoEntry: false })?.isFile()) return pathToFileURL(path).href
  if (use.startsWith('.') || isAbsolute(use)) {
    throw new LoaderError(`there is no file ${path}`, { code: 'ERR_MODULE_NOT_FOUND' })
  }
  const library = './import-meta-resolve.cjs'
  const { moduleResolve } = require(library) as typeof import('import-meta-resolve')
  return moduleResolve(use, pathToFileURL(join(base, '/')), new Set(['node', 'import'])).href
}
