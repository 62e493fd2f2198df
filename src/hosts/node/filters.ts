// What the engine's thread knows of a chain whose entries all have filters, so that all the rest can stay Node's.
import { type Matcher, matcherOf } from '../../config/filter.ts'
import { byLoader, type ResolvedModule } from '../../protocol/messages.ts'
import type { ServiceOptions } from '../../service/types.ts'
import { getOrInsert } from '../../system/maps.ts'
import { filenameOf, keyOfFilename, urlOf } from './filenames.ts'
import { Module } from './internals.ts'

export class Filters {
  readonly #matchers: Matcher[]
  /** By URL or filename, whether a filter matches a module or a loader has had a part in it. */
  readonly #isWanted = new Map<string, boolean>()
  /** The specifiers that have led to those. Node would give a neighbour the same answer without asking. */
  readonly #specifiers = new Set<string>()

  /** Nothing, if there are no loaders or one of them wants every request. */
  static of(options: ServiceOptions): Filters | undefined {
    if (!options.loaders?.length) return undefined
    const { configure } = require('../../service/options.ts') as typeof import('../../service/options.ts')
    const { filters, base } = configure(options).settings
    return filters && new Filters(filters.map((filter) => matcherOf(filter, base)))
  }

  constructor(matchers: Matcher[]) {
    this.#matchers = matchers
  }

  /** Whether the chain has to be asked, whatever Node would make of the specifier. */
  wantSpecifier(specifier: string): boolean {
    if (this.#specifiers.has(specifier) || this.#matchers.some((matches) => matches.specifier(specifier))) return true
    return Module.isBuiltin(specifier) && this.wantModule(specifier.replace(/^(?:node:)?/, 'node:'))
  }

  /** `name` is a key, URL or filename. */
  wantModule(name: string): boolean {
    return getOrInsert(this.#isWanted, name, () => {
      const key = keyOfFilename(name)
      return this.#matchers.some((matches) => matches.key(key))
    })
  }

  note(specifier: string, result: ResolvedModule): void {
    if (!(byLoader in result)) return
    this.#specifiers.add(specifier)
    for (const name of [result.key, urlOf(result.key), filenameOf(result.key)]) this.#isWanted.set(name, true)
  }
}
