// Finds and reads the tsconfig that governs a file.
import { dirname, join, resolve } from 'node:path'
import type { TsConfigJson, TsConfigResult } from 'get-tsconfig'
import type { ParseError } from 'jsonc-parser'
import { LoaderError } from '../protocol/errors.ts'
import type { Disk, Memo } from './disk.ts'
import { ancestors, child, installedPackageOf } from './paths.ts'

export type CompilerOptions = TsConfigJson.CompilerOptions

/** A tsconfig file, merged with those that it extends. */
export interface Tsconfig {
  readonly options: CompilerOptions
  /** The paths of the tsconfig files that it refers to. */
  readonly references: readonly string[]
  includes(path: string): boolean
  /** Where `paths` and `baseUrl` say to look for a bare specifier. */
  candidates(specifier: string): string[]
}

const invalid = (path: string, problem: string) =>
  new LoaderError(`${path} is not a valid tsconfig: ${problem}`, { code: 'ERR_INVALID_TSCONFIG' })

/** get-tsconfig skips what it cannot parse, which would silently drop settings. */
function checkSyntax(path: string, content: string): void {
  const text = content.replace(/^\ufeff/, '')
  try {
    JSON.parse(text)
  } catch {
    const { parse, printParseErrorCode } = require('jsonc-parser') as typeof import('jsonc-parser')
    const errors: ParseError[] = []
    parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true })
    if (!errors[0]) return
    const lines = text.slice(0, errors[0].offset).split('\n')
    const position = `line ${lines.length}, column ${(lines.at(-1) as string).length + 1}`
    throw invalid(path, `${printParseErrorCode(errors[0].error)} at ${position}.`)
  }
}

/** The library tells which files it read only through its cache. */
function textsIn(cache: Map<string, string>): [path: string, text: string][] {
  return [...cache].flatMap(([call, text]) => {
    const path = /^readFileSync:(.*):utf8$/s.exec(call)?.[1]
    return path === undefined ? [] : [[resolve(path), text]]
  })
}

function readTsconfig(path: string, disk: Disk): Tsconfig {
  const library = require('get-tsconfig') as typeof import('get-tsconfig')
  const cache = new Map<string, string>()
  try {
    const result: TsConfigResult = { path, config: library.parseTsconfig(path, cache) }
    const { compilerOptions = {}, references = [] } = result.config
    let matcher: ((path: string) => unknown) | undefined
    return {
      options: compilerOptions,
      references: references.map((reference) => {
        const target = resolve(dirname(path), reference.path)
        return target.endsWith('.json') ? target : join(target, 'tsconfig.json')
      }),
      includes(file) {
        // Left to find out about letter case itself, the library may write a file.
        matcher ??= library.createFilesMatcher(result, process.platform === 'linux')
        // JSX is compiled here with or without "allowJs".
        return Boolean(matcher(file) ?? matcher(file.replace(/\.jsx$/, '.tsx')))
      },
      candidates: library.createPathsMatcher(result) ?? (() => []),
    }
  } catch (error) {
    throw invalid(path, (error as Error).message)
  } finally {
    // A syntax error is the cause of any other.
    for (const [file] of textsIn(cache)) checkSyntax(file, disk.read(file).toString())
  }
}

/** The settings of one source file. */
export type Project = Pick<Tsconfig, 'options' | 'candidates'>

const none: Project = { options: {}, candidates: () => [] }

export class Tsconfigs {
  readonly #disk: Disk
  readonly #read: Memo<Tsconfig | undefined>

  constructor(disk: Disk) {
    this.#disk = disk
    this.#read = disk.memo()
  }

  of(path: string): Project {
    // A published package's tsconfig often extends a file that was not published.
    if (installedPackageOf(path)) return none
    for (const folder of ancestors(dirname(path))) {
      const nearest = this.#at(child(folder, 'tsconfig.json'))
      if (nearest) return (nearest.references.length > 0 ? this.#owner(nearest, path) : undefined) ?? nearest
    }
    return none
  }

  /** The first that includes `path`, of `root` and those that it refers to. */
  #owner(root: Tsconfig, path: string): Tsconfig | undefined {
    // A Set's iterator also visits what is added on the way.
    const reached = new Set([root])
    for (const tsconfig of reached) {
      if (tsconfig.includes(path)) return tsconfig
      for (const reference of tsconfig.references) reached.add(this.#at(reference) ?? root)
    }
    return undefined
  }

  #at(path: string): Tsconfig | undefined {
    const disk = this.#disk
    return this.#read(path, () => (disk.locate(path).kind === 'file' ? readTsconfig(path, disk) : undefined))
  }
}
