/** The map's value for a key, which is made if there is none. */
export function getOrInsert<Key, Value>(map: Map<Key, Value>, key: Key, make: (key: Key) => Value): Value {
  if (!map.has(key)) map.set(key, make(key))
  return map.get(key) as Value
}

/** As `Map.groupBy`, which Node 20 lacks. No group is empty. */
export function groupBy<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key): Map<Key, [Item, ...Item[]]> {
  const groups = new Map<Key, Item[]>()
  for (const item of items) getOrInsert(groups, keyOf(item), () => []).push(item)
  return groups as Map<Key, [Item, ...Item[]]>
}

/** Gives the promise that `make` gave for this name before. One that fails, or that `keeps` turns down, is dropped. */
export function remember<Value>(
  promises: Map<string, Promise<Value>>,
  name: string,
  make: () => Promise<Value>,
  keeps = (_value: Value) => true,
): Promise<Value> {
  const known = promises.get(name)
  if (known) return known
  const made = make()
  promises.set(name, made)
  // The map may have been cleared, and filled again, meanwhile.
  const drop = () => promises.get(name) === made && promises.delete(name)
  made.then((value) => keeps(value) || drop(), drop)
  return made
}

/** A map that drops its oldest entries when they weigh too much together, for memos whose keys a guest can choose. */
export class BoundedMap<Key, Value> extends Map<Key, Value> {
  readonly #most: number
  readonly #weights = new Map<Key, number>()
  #total = 0

  constructor(most: number) {
    super()
    this.#most = most
  }

  /** Says what an entry weighs, which for a promise is known only later. The newest always stays. */
  weigh(key: Key, weight: number): void {
    if (!this.has(key)) return
    this.#total += weight - (this.#weights.get(key) ?? 0)
    this.#weights.set(key, weight)
    if (this.#total <= this.#most) return
    // By half, since a search for the oldest passes all that were deleted before it.
    for (const oldest of this.#weights.keys()) if (oldest !== key && this.#total > this.#most / 2) this.delete(oldest)
  }

  override delete(key: Key): boolean {
    this.#total -= this.#weights.get(key) ?? 0
    this.#weights.delete(key)
    return super.delete(key)
  }

  override clear(): void {
    this.#total = 0
    this.#weights.clear()
    super.clear()
  }
}
