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
