/** The map's value for a key, which is made if there is none. */
export function getOrInsert<Key, Value>(map: Map<Key, Value>, key: Key, make: (key: Key) => Value): Value {
  if (!map.has(key)) map.set(key, make(key))
  return map.get(key) as Value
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
