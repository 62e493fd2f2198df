// The two calls into oxc, in a form that can cross to another process.
import type { OxcError, ParserOptions } from 'oxc-parser'
import type { TransformOptions, TransformResult } from 'oxc-transform'

export interface Results {
  transform: TransformResult
  /** `program` is JSON, with the tree as its `node`. */
  parse: { program: string; errors: OxcError[] }
}

export interface OxcJob {
  readonly call: keyof Results
  readonly name: string
  readonly text: string
  readonly options: object
}

type Parse = (name: string, text: string, options: ParserOptions) => Results['parse'] | Promise<Results['parse']>

export async function callOxc({ call, name, text, options }: OxcJob, isOnThisThread: boolean): Promise<unknown> {
  if (call === 'transform') {
    // `require` spares the thread the start of Node's ES module loader.
    const { transform, transformSync } = require('oxc-transform') as typeof import('oxc-transform')
    return (isOnThisThread ? transformSync : transform)(name, text, options as TransformOptions)
  }
  // The package's main file would turn the JSON into objects, which are slow to send.
  const { parse, parseSync } = require('oxc-parser/src-js/bindings') as Record<'parse' | 'parseSync', Parse>
  const { program, errors } = await (isOnThisThread ? parseSync : parse)(name, text, options)
  return { program, errors }
}
