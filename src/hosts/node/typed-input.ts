// Code that is no file's: the argument of --eval, standard input, and the lines of the REPL.
import type { REPLEval } from 'node:repl'

interface Snippet {
  /** If it is not valid TypeScript, the text as it was, of which Node says what is wrong. */
  readonly code: string
  readonly isValid: boolean
  readonly isUnfinished: boolean
}

/** With `keepsImports`, one that nothing uses stays, since a later snippet may. */
export function compileSnippet(text: string, keepsImports = false): Snippet {
  const { transformSync } = require('oxc-transform') as typeof import('oxc-transform')
  const { code, errors, helpersUsed } = transformSync('input.ts', text, {
    sourceType: 'unambiguous',
    target: 'es2024',
    typescript: { onlyRemoveTypeImports: keepsImports },
  })
  const fault = errors.find(({ severity }) => severity === 'Error')
  const isUnfinished = fault?.labels.some(({ end }) => end > Buffer.byteLength(text.trimEnd())) === true
  if (fault) return { code: text, isValid: false, isUnfinished }
  return { code: Object.keys(helpersUsed).length > 0 ? withHelpers(text) : code, isValid: true, isUnfinished }
}

/** For `using`, oxc imports helpers from a package that the user does not have. esbuild writes them into the code. */
function withHelpers(text: string): string {
  const { transformSync } = require('esbuild') as typeof import('esbuild')
  return transformSync(text, { loader: 'ts', target: `node${process.versions.node}` }).code
}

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
