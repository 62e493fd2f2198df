// The calls into TypeScript's own compiler, in a form that can cross to another process.
import { fileURLToPath } from 'node:url'
import type * as TS from 'typescript6'
import type { Output } from './unit.ts'

export interface TscJob {
  /** `read` only parses the files, and gives the number of their nodes. */
  readonly call: 'read' | 'emit'
  readonly name: string
  /** The first is the one to compile. `links` has the names of the files that specifiers lead to. */
  readonly files: readonly { name: string; text: string; links?: ReadonlyMap<string, string> }[]
  readonly options: TS.CompilerOptions
}

/** How much is kept for the next module. */
const maxKeptLength = 8 * 1024 * 1024
const maxKeptNodes = 1_000_000

const bundlePath = (): string => fileURLToPath(new URL('./tsc.cjs', import.meta.url))

const nodesIn = (file: TS.SourceFile): number => (file as TS.SourceFile & { nodeCount: number }).nodeCount

export function callTsc(job: TscJob): Output | number {
  return Tsc.use((tsc) =>
    job.call === 'emit'
      ? tsc.emit(job)
      : job.files.reduce((sum, { name, text }) => sum + nodesIn(tsc.fileOf(name, text)), 0),
  )
}

/** tsc, with the files that it has parsed. */
export class Tsc {
  static #current: Tsc | undefined
  readonly ts: typeof TS
  /** Declares the few global types that tsc's own rules mention. */
  readonly #library: string
  readonly #files = new Map<string, TS.SourceFile>()
  #keptLength = 0
  #keptNodes = 0

  static use<T>(work: (tsc: Tsc) => T): T {
    // Only here, since one program must not have two trees of a file.
    if (!Tsc.#current || Tsc.#current.#isFull) Tsc.#current = new Tsc()
    try {
      return work(Tsc.#current)
    } catch (error) {
      // tsc keeps state between calls, which an overflow of the stack leaves half changed.
      Tsc.#current = undefined
      delete require.cache[bundlePath()]
      throw error
    }
  }

  private constructor() {
    const bundle = require(bundlePath()) as { ts: typeof TS; library: string }
    this.ts = bundle.ts
    this.#library = bundle.library
  }

  get #isFull(): boolean {
    return this.#keptLength > maxKeptLength || this.#keptNodes > maxKeptNodes
  }

  fileOf(path: string, text: string): TS.SourceFile {
    const { ts } = this
    const name = path.replaceAll('\\', '/')
    let file = this.#files.get(name)
    if (file?.text !== text) {
      const options = { languageVersion: ts.ScriptTarget.Latest, jsDocParsingMode: ts.JSDocParsingMode.ParseNone }
      file = ts.createSourceFile(name, text, options, true)
      this.#files.set(name, file)
      this.#keptLength += text.length
      this.#keptNodes += nodesIn(file)
    }
    return file
  }

  emit({ files, options }: TscJob): Output {
    const { ts } = this
    const library = { name: '/loadline/library.d.ts', text: this.#library, links: undefined }
    const byName = new Map([library, ...files].map((file) => [file.name, file]))
    const treeOf = (name = ''): TS.SourceFile | undefined => {
      const file = byName.get(name)
      return file && this.fileOf(name, file.text)
    }
    const written: { code: string; map?: object } = { code: '' }
    const program = ts.createProgram([...byName.keys()], options, {
      getSourceFile: treeOf,
      fileExists: (name) => byName.has(name),
      readFile: () => undefined,
      resolveModuleNameLiterals: (literals, from) =>
        literals.map(({ text }) => {
          const name = byName.get(from)?.links?.get(text)
          return { resolvedModule: name ? { resolvedFileName: name, extension: ts.Extension.Ts } : undefined }
        }),
      writeFile(name, text) {
        if (name.endsWith('.map')) written.map = JSON.parse(text)
        else written.code = options.sourceMap ? text.slice(0, text.lastIndexOf('//# sourceMappingURL=')) : text
      },
      getDefaultLibFileName: () => library.name,
      getCurrentDirectory: () => '/',
      getCanonicalFileName: (name) => name,
      useCaseSensitiveFileNames: () => true,
      getNewLine: () => '\n',
    })
    program.emit(treeOf(files[0]?.name))
    return written
  }
}
