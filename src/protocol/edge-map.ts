/** A map from (referrer, edge name), which joins no strings. */
export class EdgeMap<T> {
  readonly #byReferrer = new Map<string | null, Map<string, T>>()

  get(referrer: string | null, edge: string): T | undefined {
    return this.#byReferrer.get(referrer)?.get(edge)
  }

  set(referrer: string | null, edge: string, value: T): void {
    const edges = this.#byReferrer.get(referrer)
    if (edges) edges.set(edge, value)
    else this.#byReferrer.set(referrer, new Map<string, T>().set(edge, value))
  }

  delete(referrer: string | null, edge: string): void {
    const edges = this.#byReferrer.get(referrer)
    if (edges?.delete(edge) && edges.size === 0) this.#byReferrer.delete(referrer)
  }

  clear(): void {
    this.#byReferrer.clear()
  }
}
