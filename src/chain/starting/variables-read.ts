/** Runs `work`, and gives the names of the environment variables that this thread has read meanwhile. */
export async function withVariablesRead<T>(work: () => Promise<T>): Promise<[value: T, names: string[]]> {
  const names = new Set<string>()
  if (listeners.size === 0) {
    original = process.env
    process.env = watched = watch(original)
  }
  listeners.add(names)
  try {
    return [await work(), [...names]]
  } finally {
    listeners.delete(names)
    if (listeners.size === 0 && process.env === watched) process.env = original
  }
}

/** Several loaders may be starting at once. */
const listeners = new Set<Set<string>>()
let original: NodeJS.ProcessEnv
let watched: NodeJS.ProcessEnv

function watch(variables: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  function noted(name: string | symbol): string | symbol {
    if (typeof name === 'string') for (const names of listeners) names.add(name)
    return name
  }
  return new Proxy(variables, {
    get: (_, name) => Reflect.get(variables, noted(name)),
    has: (_, name) => Reflect.has(variables, noted(name)),
    // With the proxy as its receiver, Node would refuse to change a variable.
    set: (_, name, value) => Reflect.set(variables, name, value),
  })
}
