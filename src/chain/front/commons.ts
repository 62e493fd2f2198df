import { statSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import type { ChainSettings } from '../../protocol/plan.ts'
import type { Bytecode } from '../bytecode/index.ts'
import type { Link } from '../links/link.ts'
import type { Source } from '../source.ts'
import type { Compiler } from './finish.ts'
import type { Front } from './front.ts'

/** File times come from a coarser clock than `Date.now`. */
const clockSlackMilliseconds = 10

/** What the fronts of one chain have in common, so that none of them is left with what another has dropped. */
export class Commons {
  readonly chain: Link
  readonly compiler: Compiler
  readonly fronts = new Set<Front>()
  /** By key, the bodies that have gone to any host. */
  readonly sent = new Map<string, Source | undefined>()
  /** Counts the times that bodies were dropped. */
  era = 0
  isShared = false
  readonly #startedAt = Date.now() - clockSlackMilliseconds
  readonly #changeTimes = new Map<string, number>()
  /** What those bodies were made from. The chain holds the content of any that a loader asked its parent for. */
  readonly #inputs = new Set<string>()
  readonly #settings: ChainSettings
  readonly #askToBeClosed: () => void
  #bytecode: Bytecode | undefined

  constructor(chain: Link, compiler: Compiler, settings: ChainSettings, askToBeClosed: () => void) {
    this.#askToBeClosed = askToBeClosed
    this.#settings = settings
    this.chain = chain
    this.compiler = compiler
  }

  get bytecode(): Bytecode {
    this.#bytecode ??= new (require('../bytecode/index.ts') as typeof import('../bytecode/index.ts')).Bytecode(
      this.#settings,
      this.#askToBeClosed,
    )
    return this.#bytecode
  }

  close(): void {
    this.#bytecode?.close()
  }

  /** A host that joins sees files as they are now, as it would with a chain of its own. */
  welcome(): void {
    this.isShared = true
    this.drop(this.outdated(), true)
  }

  noteSent(key: string, source: Source | undefined): void {
    this.sent.set(key, source)
    if (source?.recipe.isDerived) for (const name of source.recipe.sideFiles()) this.#inputs.add(name)
  }

  /** Before a host first gets `key`: drops its body if that was made for another host, from files that have changed. */
  dropIfOutdated(key: string): boolean {
    if (!this.sent.has(key) && !this.#inputs.has(key)) return false
    if (!this.#filesOf(key).some((name) => this.#differs(name, changeTime(name)))) return false
    const outdated = this.outdated()
    this.#changeTimes.set(key, changeTime(key))
    this.drop([...new Set([key, ...outdated])], true)
    return true
  }

  drop(keys: readonly string[], filesChanged: boolean): void {
    if (keys.length > 0) this.era++
    // Every front looks before any releases, which forgets the content.
    for (const front of this.fronts) front.noteSuperseded(keys)
    for (const front of this.fronts) front.release(keys)
    for (const key of keys) this.sent.delete(key)
    this.compiler.invalidate(keys, filesChanged)
    this.chain.invalidate(keys, filesChanged)
  }

  /** The keys of bodies whose files have changed. A host cannot name those that only other hosts have loaded. */
  outdated(): string[] {
    const verdicts = new Map<string, boolean>()
    const hasChanged = (name: string): boolean => {
      if (!verdicts.has(name)) verdicts.set(name, this.#hasChanged(name))
      return verdicts.get(name) as boolean
    }
    return [...this.sent.keys()].filter((key) => this.#filesOf(key).filter(hasChanged).length > 0)
  }

  #filesOf(key: string): string[] {
    const names = [key, ...(this.sent.get(key)?.recipe.sideFiles() ?? [])]
    return names.filter((name) => name.startsWith('file:') || isAbsolute(name))
  }

  #hasChanged(name: string): boolean {
    const time = changeTime(name)
    const differs = this.#differs(name, time)
    this.#changeTimes.set(name, time)
    return differs
  }

  #differs(name: string, time: number): boolean {
    const before = this.#changeTimes.get(name)
    return before === undefined ? time >= this.#startedAt : time !== before
  }
}

function changeTime(name: string): number {
  try {
    return statSync(isAbsolute(name) ? name : new URL(name), { throwIfNoEntry: false })?.ctimeMs ?? 0
  } catch {
    // A loader's key need not name a file that could exist.
    return 0
  }
}
