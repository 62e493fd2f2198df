import { fingerprint } from './hash.ts'

/** A slot is a hash, 0 if the slot is free, and the position of its entry. */
const slotWords = 2

/**
 * A map from a name within a scope, such as a specifier within a referrer. It only grows.
 * Adding to a large Map chases pointers through cold memory, and costs as much as a message to another thread.
 * Here the hashes lie side by side, so a new name touches one cache line.
 */
export class NameTable<T> {
  /** In the order that their names were first set. */
  readonly values: T[] = []
  readonly #scopes: (string | null)[] = []
  readonly #names: string[] = []
  #slots = new Int32Array(1024 * slotWords)
  /** Random, so that nobody can prepare names that collide. */
  readonly #seed = (Math.random() * 2 ** 32) | 0
  // Scopes come in runs, and a name is mostly set right after it was missed.
  #scope: string | null = null
  #scopeHash = this.#seed
  #name: string | undefined
  #hash = 0

  get size(): number {
    return this.#names.length
  }

  get(scope: string | null, name: string): T | undefined {
    const at = this.#find(scope, name)
    return this.#slots[at] === 0 ? undefined : this.values[this.#slots[at + 1] as number]
  }

  set(scope: string | null, name: string, value: T): void {
    const at = this.#find(scope, name)
    if (this.#slots[at] !== 0) {
      this.values[this.#slots[at + 1] as number] = value
      return
    }
    this.#slots[at] = this.#hash
    this.#slots[at + 1] = this.size
    this.#scopes.push(scope)
    this.#names.push(name)
    this.values.push(value)
    if (2 * slotWords * this.size > this.#slots.length) this.#grow()
  }

  /** The slot that holds this name, or else the free one where it belongs. */
  #find(scope: string | null, name: string): number {
    if (scope !== this.#scope) {
      this.#scope = scope
      this.#scopeHash = scope === null ? this.#seed : fingerprint(scope, this.#seed)
      this.#name = undefined
    }
    if (name !== this.#name) {
      this.#name = name
      this.#hash = fingerprint(name, this.#scopeHash)
    }
    const slots = this.#slots
    const mask = slots.length - slotWords
    for (let at = this.#hash & mask; ; at = (at + slotWords) & mask) {
      if (slots[at] === 0) return at
      const entry = slots[at + 1] as number
      if (slots[at] === this.#hash && this.#names[entry] === name && this.#scopes[entry] === scope) return at
    }
  }

  #grow(): void {
    const old = this.#slots
    const slots = new Int32Array(2 * old.length)
    const mask = slots.length - slotWords
    for (let from = 0; from < old.length; from += slotWords) {
      const hash = old[from] as number
      if (hash === 0) continue
      let at = hash & mask
      while (slots[at] !== 0) at = (at + slotWords) & mask
      slots[at] = hash
      slots[at + 1] = old[from + 1] as number
    }
    this.#slots = slots
  }
}
