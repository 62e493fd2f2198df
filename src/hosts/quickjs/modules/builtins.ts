// The builtins of guest/builtins, as build/guest-builtins.mjs leaves them. Most runs never read that file.
import { guestBuiltins } from '../../../protocol/guest-builtins.ts'
import { builtinsFile } from './builtins-file.ts'

interface Builtin {
  /** Of a part, whose `create` gives the module's exports. */
  source: string
  names: string[]
}

let read: Record<string, Builtin | undefined> | undefined

function all(): NonNullable<typeof read> {
  read ??= JSON.parse(builtinsFile().toString())
  return read ?? {}
}

export const builtinSource = (key: string): string | undefined =>
  key.startsWith('node:') ? all()[key]?.source : undefined

/** An object with the names that a builtin exports, if guests have it. */
export function builtinExports(key: string): object | undefined {
  const isThere = key.startsWith('node:') && guestBuiltins.includes(key.slice('node:'.length))
  return isThere ? Object.fromEntries(all()[key]?.names.map((name) => [name, true]) ?? []) : undefined
}
