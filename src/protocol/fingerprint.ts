/** A quick hash of the end of a name, which is where specifiers and keys differ. Never 0. */
export function fingerprint(name: string): number {
  let hash = name.length
  for (let i = Math.max(0, name.length - 24); i < name.length; i++) {
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1)
  }
  return hash || 1
}

const filterBits = 21

/**
 * Tells with one load that a name is new. A miss in a large Map chases pointers through cold memory, which costs as
 * much as crossing to another thread.
 */
export class NameFilter {
  readonly #words = new Int32Array(2 ** filterBits / 32)

  add(name: string): void {
    const bit = fingerprint(name) >>> (32 - filterBits)
    this.#words[bit >>> 5] = (this.#words[bit >>> 5] as number) | (1 << bit)
  }

  mayHave(name: string): boolean {
    const bit = fingerprint(name) >>> (32 - filterBits)
    return ((this.#words[bit >>> 5] as number) & (1 << bit)) !== 0
  }
}
