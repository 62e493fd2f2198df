// A compiled module as it is cached and sent: the length of its outline, the outline as JSON, and the bytecode.
import type { Attributes } from '../protocol/messages.ts'
import { splitJsonHead, withJsonHead } from '../system/json-head.ts'

export type StaticImport = [specifier: string, attributes?: Attributes]

/** What the host must know of a module, and cannot learn from its bytecode, which drops import attributes. */
export interface Outline {
  /** In the engine's order, repeats included. */
  imports: StaticImport[]
  mayUseMeta: boolean
}

export const packCompiled = (outline: Outline, bytecode: Uint8Array): Buffer =>
  Buffer.concat(withJsonHead(outline, bytecode))

export function unpackCompiled(compiled: Uint8Array): { outline: Outline; bytecode: Uint8Array } {
  const [outline, bytecode] = splitJsonHead<Outline>(compiled)
  return { outline, bytecode }
}
