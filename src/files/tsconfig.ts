// Finds and reads the tsconfig that governs a file. The `extends` chain is followed here, since no library tells which
// files it looked for.
import { dirname, isAbsolute, join, resolve } from 'node:path'
import type { TsConfigJson, TsConfigResult } from 'get-tsconfig'
import type { ParseError } from 'jsonc-parser'
import type { PathConditions } from 'resolve-pkg-maps'
import { LoaderError } from '../protocol/errors.ts'
import { orNothing } from '../system/or-nothing.ts'
import type { Memo } from './disk.ts'
import type { Packages } from './packages.ts'
import { ancestors, child, installedPackageOf, packageNameOf } from './paths.ts'

/** Paths are absolute, names of modes are in lower case, and what was reset with `null` is gone. */
export type CompilerOptions = TsConfigJson.CompilerOptions

/** The settings of one source file. */
export interface Project {
  readonly options: CompilerOptions
  /** That of the tsconfig, if there is one. */
  readonly folder?: string
  /** Where `paths` and `baseUrl` say to look for a bare specifier. */
  candidates(specifier: string): string[]
}

/** A tsconfig file, merged with those that it extends. */
interface Tsconfig extends Project {
  /** The paths of the tsconfig files that it refers to. */
  readonly references: readonly string[]
  includes(path: string): boolean
}

type Fields = Record<string, unknown>

/** What one file hands down to those that extend it. */
interface Layer {
  /** Its `compilerOptions`, beside its lists of files. */
  readonly settings: Fields
  /** The folder of the file that set `paths`. */
  readonly pathsBase: string | undefined
  readonly references: readonly { path: string }[]
}

const fileLists = ['files', 'include', 'exclude']
const pathSettings = new Set([...fileLists, 'baseUrl', 'outDir', 'declarationDir', 'rootDir', 'rootDirs'])
const modeSettings = new Set(['target', 'module', 'moduleResolution', 'moduleDetection', 'jsx'])

const library = () => require('get-tsconfig') as typeof import('get-tsconfig')

const invalid = (path: string, problem: string): LoaderError =>
  new LoaderError(`${path} is not a valid tsconfig: ${problem}`, { code: 'ERR_INVALID_TSCONFIG' })

function parseJsonc(path: string, text: string): Fields {
  const plain = orNothing(() => JSON.parse(text))
  if (plain) return plain
  const { parse, printParseErrorCode } = require('jsonc-parser') as typeof import('jsonc-parser')
  const errors: ParseError[] = []
  const fields = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true })
  if (text.includes('\0')) throw invalid(path, 'it is encoded as UTF-16. Save it as UTF-8.')
  if (!errors[0]) return fields ?? {}
  const lines = text.slice(0, errors[0].offset).split('\n')
  const position = `line ${lines.length}, column ${(lines.at(-1) as string).length + 1}`
  throw invalid(path, `${printParseErrorCode(errors[0].error)} at ${position}.`)
}

/** Where a name in `extends` may lead, in the order that tsc tries. */
function placesOfBase(name: string, folder: string, packages: Packages): string[] {
  if (isAbsolute(name) || /^\.\.?(?:\/|$)/.test(name)) {
    const path = resolve(folder, name)
    return [path, `${path}.json`, child(path, 'tsconfig.json')]
  }
  const packageName = packageNameOf(name)
  const subpath = name.slice(packageName.length + 1)
  const own = packages.scopeOf(folder)
  const installedAt = own?.name === packageName && own.exports ? own.folder : packages.installedAt(packageName, folder)
  if (!installedAt) return []
  const { exports } = packages.manifestIn(installedAt)
  if (exports) {
    const { resolveExports } = require('resolve-pkg-maps') as typeof import('resolve-pkg-maps')
    const targets = orNothing(() => resolveExports(exports as PathConditions, subpath, ['require', 'types', 'node']))
    return (targets ?? []).map((target) => resolve(installedAt, target))
  }
  const path = resolve(installedAt, subpath)
  const { tsconfig } = packages.manifestIn(path).fields
  return [path, `${path}.json`, resolve(path, String(tsconfig ?? 'tsconfig.json')), child(path, 'tsconfig.json')]
}

/** A path in a tsconfig starts at `folder`, or with a variable that stands for the folder of the file that was asked for. */
const absolute = (path: string, folder: string, asked: string): string =>
  resolve(
    folder,
    path.replaceAll('\\', '/').replace(/^\$\{configDir\}/, () => dirname(asked)),
  )

/** `layers` has the files that were begun, with no value while they wait for a base. */
function readLayer(path: string, asked: string, layers: Map<string, Layer | undefined>, packages: Packages): Layer {
  const known = layers.get(path)
  if (known) return known
  if (layers.has(path)) throw invalid(path, 'it extends itself.')
  layers.set(path, undefined)
  const { disk } = packages
  const folder = dirname(path)
  const fields = parseJsonc(path, disk.readSettings(path))
  const bases = [fields.extends ?? []].flat().map((name) => {
    const places = placesOfBase(String(name).replaceAll('\\', '/'), folder, packages)
    const found = places.find((place) => disk.locate(place).kind === 'file')
    if (!found) throw invalid(path, `it extends '${name}', which was not found.`)
    // A package's files are read where its link leads, as its modules are.
    return readLayer(installedPackageOf(found) ? disk.locate(found).path : found, asked, layers, packages)
  })

  const own: Fields = { ...(fields.compilerOptions as Fields) }
  for (const name of fileLists) if (name in fields) own[name] = fields[name]
  const locate = (value: unknown): string => absolute(String(value), folder, asked)
  for (const [name, value] of Object.entries(own)) {
    if (value === null) own[name] = undefined
    else if (pathSettings.has(name)) own[name] = Array.isArray(value) ? value.map(locate) : locate(value)
    else if (modeSettings.has(name)) own[name] = String(value).toLowerCase()
  }
  const layer = {
    settings: Object.assign({}, ...bases.map(({ settings }) => settings), own),
    pathsBase: own.paths ? folder : bases.findLast(({ pathsBase }) => pathsBase)?.pathsBase,
    references: (fields.references ?? []) as Layer['references'],
  }
  layers.set(path, layer)
  return layer
}

function readTsconfig(path: string, packages: Packages): Tsconfig {
  const { settings, pathsBase = '', references } = readLayer(path, path, new Map(), packages)
  const { files, include, exclude, ...options } = settings as CompilerOptions & TsConfigJson
  const locate = (target: string): string => absolute(target, options.baseUrl ?? pathsBase, path)
  const patterns = Object.entries(options.paths ?? {})
  options.paths &&= Object.fromEntries(patterns.map(([pattern, targets]) => [pattern, targets.map(locate)]))

  // JSX is compiled here with or without "allowJs".
  const config = { files, include, exclude, compilerOptions: { ...options, allowJs: true } }
  const result = { path, config } as TsConfigResult
  let matcher: ((path: string) => unknown) | undefined
  return {
    options,
    folder: dirname(path),
    references: references.map((reference) => {
      const target = resolve(dirname(path), reference.path)
      return target.endsWith('.json') ? target : join(target, 'tsconfig.json')
    }),
    includes(file) {
      // Left to find out about letter case itself, the library may write a file.
      matcher ??= library().createFilesMatcher(result, process.platform === 'linux')
      return Boolean(matcher(file))
    },
    candidates: ((options.paths || options.baseUrl) && library().createPathsMatcher(result)) || (() => []),
  }
}

const none: Project = { options: {}, candidates: () => [] }

export class Tsconfigs {
  readonly #packages: Packages
  readonly #named: string | undefined
  readonly #read: Memo<Tsconfig | undefined>

  /** The `named` file takes the place of each file's nearest. */
  constructor(packages: Packages, named?: string) {
    this.#named = named
    this.#packages = packages
    this.#read = packages.disk.memo()
  }

  of(path: string): Project {
    // A published package's tsconfig often extends a file that was not published.
    if (installedPackageOf(path)) return none
    const places = this.#named
      ? [this.#named]
      : ancestors(dirname(path)).map((folder) => child(folder, 'tsconfig.json'))
    for (const place of places) {
      const nearest = this.#at(place)
      if (nearest) return (nearest.references.length > 0 ? this.#owner(nearest, path) : undefined) ?? nearest
    }
    if (this.#named) throw invalid(this.#named, 'it has been removed.')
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
    return this.#read(path, () => {
      if (this.#packages.disk.locate(path).kind !== 'file') return undefined
      try {
        return readTsconfig(path, this.#packages)
      } catch (error) {
        // Such as a setting of the wrong shape.
        throw error instanceof LoaderError ? error : invalid(path, (error as Error).message)
      }
    })
  }
}
