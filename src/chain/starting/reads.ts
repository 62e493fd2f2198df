// What a loader looks at while it starts, and so may have made its filter from.
import { resolve } from 'node:path'
import { pathOfKey } from '../../files/paths.ts'
import { Patches } from '../../system/patches.ts'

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
const patches = new Patches()

/** Runs `work`, and adds to `reads` what this thread reads meanwhile. */
export async function notingReads<T>(reads: Reads, work: () => Promise<T>): Promise<T> {
  const { syncBuiltinESMExports } = process.getBuiltinModule('node:module')
  if (listeners.size === 0) {
    watchVariables()
    for (const kind of ['contents', 'places'] as const) watchFiles(kind)
    syncBuiltinESMExports()
  }
  listeners.add(reads)
  try {
    return await work()
  } finally {
    listeners.delete(reads)
    if (listeners.size === 0) {
      patches.undo()
      syncBuiltinESMExports()
    }
  }
}

function note(kind: keyof Reads, name: string): void {
  for (const reads of listeners) reads[kind].add(name)
}

function watchVariables(): void {
  function noted(name: string | symbol): string | symbol {
    if (typeof name === 'string') note('variables', name)
    return name
  }
  const watched = new Proxy(process.env, {
    get: (variables, name) => Reflect.get(variables, noted(name)),
    has: (variables, name) => Reflect.has(variables, noted(name)),
    // With the proxy as its receiver, Node would refuse to change a variable.
    set: (variables, name, value) => Reflect.set(variables, name, value),
  })
  patches.set(process, 'env', watched)
}

function watchFiles(kind: keyof typeof fileFunctions): void {
  const fs = process.getBuiltinModule('node:fs')
  const handler: ProxyHandler<() => unknown> = {
    apply(original, self, args) {
      const given: unknown = args[0] instanceof URL ? pathOfKey(args[0].href) : args[0]
      if (typeof given === 'string' && listeners.size > 0) note(kind, resolve(given))
      return Reflect.apply(original, self, args)
    },
  }
  const names = fileFunctions[kind].flatMap((name) => [name, `${name}Sync`])
  for (const owner of [fs, fs.promises] as unknown as Record<string, () => unknown>[]) {
    for (const name of names) if (owner[name]) patches.set(owner, name, new Proxy(owner[name], handler))
  }
}
