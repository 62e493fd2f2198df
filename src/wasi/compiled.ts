// What the compiler on a loader thread and the engines agree on.
import type { Attributes } from '../protocol/messages.ts'
import { splitJsonHead, withJsonHead } from '../system/json-head.ts'

export type StaticImport = [specifier: string, attributes?: Attributes]

/** What the host must know of a module, and cannot learn from its bytecode, which drops import attributes. */
export interface Outline {
  /** In the engine's order, repeats included. */
  imports: StaticImport[]
  mayUseMeta: boolean
}

/** A compiled module as it is cached and sent. */
export const packCompiled = (outline: Outline, bytecode: Uint8Array): Buffer =>
  Buffer.concat(withJsonHead(outline, bytecode))

export function unpackCompiled(compiled: Uint8Array): { outline: Outline; bytecode: Uint8Array } {
  const [outline, bytecode] = splitJsonHead<Outline>(compiled)
  return { outline, bytecode }
}

/** The head of the function that holds a CommonJS module. It shares the module's first line. */
export const commonjsHead = (moreParameters = ''): string =>
  `(function(exports,require,module,__filename,__dirname${moreParameters}){`

/** A script whose value is that function. */
export const commonjsScript = (source: string, head = commonjsHead()): string =>
  `${head}${source.startsWith('#!') ? `//${source.slice(2)}` : source}\n})`
