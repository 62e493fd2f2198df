// A compiled module as it is cached and sent: the length of its outline, the outline as JSON, and the bytecode.
import type { Attributes } from '../protocol/messages.ts'

export type StaticImport = [specifier: string, attributes?: Attributes]

/** What the host must know of a module, and cannot learn from its bytecode, which drops import attributes. */
export interface Outline {
  /** In the engine's order, repeats included. */
  imports: StaticImport[]
  mayUseMeta: boolean
}

const lengthSize = 4

export function packCompiled(outline: Outline, bytecode: Uint8Array): Buffer {
  const json = Buffer.from(JSON.stringify(outline))
  const compiled = Buffer.concat([Buffer.alloc(lengthSize), json, bytecode])
  compiled.writeUInt32LE(json.length)
  return compiled
}

export function unpackCompiled(compiled: Uint8Array): { outline: Outline; bytecode: Uint8Array } {
  const bytes = Buffer.from(compiled.buffer, compiled.byteOffset, compiled.length)
  const end = lengthSize + bytes.readUInt32LE()
  return { outline: JSON.parse(bytes.toString('utf8', lengthSize, end)), bytecode: compiled.subarray(end) }
}
