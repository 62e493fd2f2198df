// What a loader looks at while it starts, and so may have made its filter from.
import { resolve } from 'node:path'
import { pathOfKey } from '../../files/paths.ts'

export interface Reads {
  readonly variables: Set<string>
  /** The files and folders whose content it read. */
  readonly contents: Set<string>
  /** The paths where it only asked what is there. */
  readonly places: Set<string>
}

export const noReads = (): Reads => ({ variables: new Set(), contents: new Set(), places: new Set() })

const fileFunctions = { contents: ['readFile', 'readdir'], places: ['access', 'exists', 'stat'] } as const

/** Several loaders may be starting at once. */
const listeners = new Set<Reads>()
let restorers: (() => void)[] = []

/** Runs `work`, and adds to `reads` what this thread reads meanwhile. */
export async function notingReads<T>(reads: Reads, work: () => Promise<T>): Promise<T> {
  const { syncBuiltinESMExports } = process.getBuiltinModule('node:module')
  if (listeners.size === 0) {
    restorers = [watchVariables(), ...watchFiles('contents'), ...watchFiles('places')]
    syncBuiltinESMExports()
  }
  listeners.add(reads)
  try {
    return await work()
  } finally {
    listeners.delete(reads)
    if (listeners.size === 0) for (const restore of [...restorers, syncBuiltinESMExports]) restore()
  }
}

function note(kind: keyof Reads, name: string): void {
  for (const reads of listeners) reads[kind].add(name)
}

/** Returns the way back, which leaves alone what a loader has put there since. */
function watch<T extends object>(owner: object, name: string, handler: ProxyHandler<T>): () => void {
  const original = Reflect.get(owner, name) as T
  const watched = new Proxy(original, handler)
  Reflect.set(owner, name, watched)
  return () => void (Reflect.get(owner, name) === watched && Reflect.set(owner, name, original))
}

function watchVariables(): () => void {
  function noted(name: string | symbol): string | symbol {
    if (typeof name === 'string') note('variables', name)
    return name
  }
  return watch<NodeJS.ProcessEnv>(process, 'env', {
    get: (variables, name) => Reflect.get(variables, noted(name)),
    has: (variables, name) => Reflect.has(variables, noted(name)),
    // With the proxy as its receiver, Node would refuse to change a variable.
    set: (variables, name, value) => Reflect.set(variables, name, value),
  })
}

function watchFiles(kind: keyof typeof fileFunctions): (() => void)[] {
  const fs = process.getBuiltinModule('node:fs')
  const handler: ProxyHandler<() => unknown> = {
    apply(original, self, args) {
      const given: unknown = args[0] instanceof URL ? pathOfKey(args[0].href) : args[0]
      if (typeof given === 'string' && listeners.size > 0) note(kind, resolve(given))
      return Reflect.apply(original, self, args)
    },
  }
  const names = fileFunctions[kind].flatMap((name) => [name, `${name}Sync`])
  return [fs, fs.promises].flatMap((owner) =>
    names.filter((name) => name in owner).map((name) => watch(owner, name, handler)),
  )
}
