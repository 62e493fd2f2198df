// Code that is no file's: the argument of --eval, standard input, and the lines of the REPL.
import { join } from 'node:path'
import type { REPLEval } from 'node:repl'
import { ownPath } from './internals.ts'

type Snippets = typeof import('../../chain/starting/snippets.ts')

export const compileSnippet: Snippets['compileSnippet'] = (...given) =>
  (require(`${ownPath}snippets.cjs`) as Snippets).compileSnippet(...given)

/** Node reads the program from `process.stdin` once its preloads have run. */
export function compileStandardInput(): void {
  const { Readable } = process.getBuiltinModule('node:stream')
  const { text } = process.getBuiltinModule('node:stream/consumers')
  const { stdin } = process
  async function* compiled(): AsyncIterable<string> {
    yield compileSnippet(await text(stdin)).code
  }
  Object.defineProperty(process, 'stdin', { value: Readable.from(compiled(), { objectMode: false }) })
}

export function compileReplLines(): void {
  const repl = process.getBuiltinModule('node:repl')
  const { start } = repl
  repl.start = (options) => {
    repl.start = start
    const server = start(options)
    // Its `require` then has a folder, and so a tsconfig.
    server.context.module.filename ??= join(process.cwd(), '[repl]')
    const evaluate = server.eval
    const typed: REPLEval = function (input, context, file, done) {
      // The REPL takes a line in braces for an object if it can.
      const asObject = input.trimStart().startsWith('{') ? compileSnippet(`(${input})`) : undefined
      const { code, isUnfinished } = asObject?.isValid ? asObject : compileSnippet(input, true)
      if (isUnfinished) done(new repl.Recoverable(new SyntaxError('Unexpected end of input')), undefined)
      else evaluate.call(this, code, context, file, done)
    }
    return Object.assign(server, { eval: typed })
  }
}
