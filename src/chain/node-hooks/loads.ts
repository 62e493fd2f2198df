import type { Code, LoaderResult } from '../../loader/types.ts'
import { InvalidResult } from '../stage/result.ts'
import type { Outcome } from './load.ts'

/** Runs `load` once for each module. Its format is needed with the key, before anyone asks for the body. */
export class Loads {
  readonly #outcomes = new Map<string, Promise<Outcome>>()

  /** Loads now, unless that has been done. A failure is not kept. */
  async now(id: string, load: () => Promise<Outcome>): Promise<Omit<LoaderResult, 'key'>> {
    const loading = this.#outcomes.get(id) ?? load()
    this.#outcomes.set(id, loading)
    const outcome = await loading.catch((error) => {
      this.#outcomes.delete(id)
      throw error
    })
    const { type, data, isOwn } = outcome
    if (!isOwn || type === undefined) return outcome
    // The chain keeps a body once it has it, and asks again only when it suspects that the file has changed.
    const body = (): Code | Promise<Code> => {
      const held = outcome.body
      outcome.body = undefined
      if (held !== undefined) return held
      this.#outcomes.delete(id)
      return bodyOfType(type, load)
    }
    return { type, data, body }
  }

  invalidate(): void {
    this.#outcomes.clear()
  }
}

/** Loads a module whose type the chain has been told already. */
export async function bodyOfType(type: string, load: () => Promise<Outcome>): Promise<Code> {
  const outcome = await load()
  if (outcome.type === type && outcome.body !== undefined) return outcome.body
  throw new InvalidResult(`it was resolved as ${type}, but load gave ${outcome.body ? outcome.type : 'a builtin'}`)
}
