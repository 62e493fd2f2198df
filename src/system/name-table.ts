/** A quick 32-bit hash of a name. Never 0. */
export function fingerprint(name: string, seed = 0): number {
  let hash = seed
  for (let i = 0; i < name.length; i++) {
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1)
    hash ^= hash >>> 15
  }
  return hash || 1
}

const leastSlots = 64

/**
 * A map from a name within a scope, such as a specifier within a referrer.
 * Looking for a new name in a large Map chases pointers through cold memory, and costs as much as a message to another
 * thread. Here it reads one byte, in an array that is small enough to stay in the processor's cache.
 */
export class NameTable<T> {
  /** In the order that their names were first set. */
  #values: (T | undefined)[] = []
  #scopes: (string | null)[] = []
  #names: (string | undefined)[] = []
  #hashes: number[] = []
  /** Deleted entries stay in these lists, with no value or name, until they are half of them. */
  #deleted = 0
  /** For each slot, some bits of its hash or 0 if it is free, and the position of its entry. */
  #tags = new Uint8Array(leastSlots)
  #entries = new Int32Array(leastSlots)
  /** Random, so that nobody can prepare names that collide. */
  readonly #seed = (Math.random() * 2 ** 30) | 0
  // Scopes come in runs, and a name is mostly set right after it was missed.
  #scope: string | null = null
  #scopeHash = this.#seed
  #name = ''
  #hash = fingerprint('', this.#seed)

  get size(): number {
    return this.#names.length - this.#deleted
  }

  values(): T[] {
    return this.#values.filter((value) => value !== undefined)
  }

  get(scope: string | null, name: string): T | undefined {
    const slot = this.#find(scope, name)
    return this.#tags[slot] === 0 ? undefined : this.#values[this.#entries[slot] as number]
  }

  set(scope: string | null, name: string, value: T): void {
    const slot = this.#find(scope, name)
    if (this.#tags[slot] !== 0) {
      this.#values[this.#entries[slot] as number] = value
      return
    }
    this.#tags[slot] = tagOf(this.#hash)
    this.#entries[slot] = this.#names.length
    this.#hashes.push(this.#hash)
    this.#scopes.push(scope)
    this.#names.push(name)
    this.#values.push(value)
    if (2 * this.#names.length > this.#tags.length) this.#index(2 * this.#tags.length)
  }

  delete(scope: string | null, name: string): void {
    if (this.get(scope, name) === undefined) return
    const deleted = this.#entries[this.#find(scope, name)] as number
    this.#values[deleted] = this.#names[deleted] = undefined
    this.#scopes[deleted] = null
    if (2 * ++this.#deleted <= this.#names.length) return
    const isLive = (_: unknown, entry: number): boolean => this.#values[entry] !== undefined
    this.#scopes = this.#scopes.filter(isLive)
    this.#names = this.#names.filter(isLive)
    this.#hashes = this.#hashes.filter(isLive)
    this.#values = this.values()
    this.#deleted = 0
    this.#index(Math.max(leastSlots, 2 ** Math.ceil(Math.log2(4 * this.size))))
  }

  /** The slot that holds this name, or else the free one where it belongs. */
  #find(scope: string | null, name: string): number {
    const isNewScope = scope !== this.#scope
    if (isNewScope) {
      this.#scope = scope
      this.#scopeHash = scope === null ? this.#seed : fingerprint(scope, this.#seed)
    }
    if (isNewScope || name !== this.#name) {
      this.#name = name
      this.#hash = fingerprint(name, this.#scopeHash)
    }
    const tags = this.#tags
    const tag = tagOf(this.#hash)
    const mask = tags.length - 1
    for (let slot = this.#hash & mask; ; slot = (slot + 1) & mask) {
      if (tags[slot] === 0) return slot
      if (tags[slot] !== tag) continue
      const entry = this.#entries[slot] as number
      if (this.#names[entry] === name && this.#scopes[entry] === scope) return slot
    }
  }

  #index(slots: number): void {
    const tags = new Uint8Array(slots)
    const mask = tags.length - 1
    this.#tags = tags
    this.#entries = new Int32Array(tags.length)
    for (const [entry, hash] of this.#hashes.entries()) {
      let slot = hash & mask
      while (tags[slot] !== 0) slot = (slot + 1) & mask
      tags[slot] = tagOf(hash)
      this.#entries[slot] = entry
    }
  }
}

const tagOf = (hash: number): number => hash >>> 24 || 1
