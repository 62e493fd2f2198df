// What follows from an entry and its options, before anything runs.

import { findRoot } from '../../files/packages.ts'
import { pathFrom } from '../../files/paths.ts'
import { createLoaderService } from '../../service/service.ts'
import type { LoaderService, ResolveOptions, ServiceOptions } from '../../service/types.ts'
import { applicationRoot } from './globals/application.ts'
import { Sources } from './modules/sources.ts'
import { checkRunOptions, entrySpecifier, type RunOptions } from './options.ts'

const { dirname } = process.getBuiltinModule('node:path')

export interface Plan {
  readonly options: RunOptions
  readonly entry: string
  readonly preloads: readonly string[]
  /** The URL of its root, if the program is an application. */
  readonly application: string | undefined
  readonly timeLimit: number
  /** For the requests of an engine that reads bytecode. */
  readonly compiling: ResolveOptions | undefined
  readonly serviceOptions: ServiceOptions
}

function defaultRoot(specifiers: string[]): string | undefined {
  const file = specifiers.find((name) => name.startsWith('file:'))
  return findRoot(file ? dirname(pathFrom('.', file)) : process.cwd())
}

/** `moreRules` are for options beside those of `run`. */
export function makePlan(given: string | URL, options: RunOptions, moreRules?: object): Plan {
  const serviceOptions = checkRunOptions(options, moreRules)
  const { service, modules = {}, preload = [], application, timeLimit = Infinity } = options
  const folder = options.root ?? (service ? undefined : '.')
  const named = (what: string, module: string | URL): string =>
    (typeof module === 'string' && Sources.entryAmong(modules, module)) || entrySpecifier(what, module, folder)
  const entry = named('entry', given)
  const preloads = preload.map((module, index) => named(`options.preload[${index}]`, module))
  if (!service && !options.shared) {
    serviceOptions.root ??= defaultRoot([entry, ...preloads])
    serviceOptions.trust ??= options.packageLoaders === true
  }
  return {
    options: { ...options },
    entry,
    preloads,
    application: (application ?? entry.startsWith('loadline://')) ? applicationRoot(entry, application) : undefined,
    timeLimit,
    compiling: options.engine === 'quickjs' ? undefined : { compile: true },
    serviceOptions,
  }
}

export const serviceOf = ({ options, serviceOptions }: Plan): LoaderService =>
  options.service ?? createLoaderService(serviceOptions)
