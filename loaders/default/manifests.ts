import { statSync } from 'node:fs'
import { basename, dirname } from 'node:path'
import type { LoaderContext } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import { child, meansAbsent, quietly } from './disk.ts'
import { readFile } from './read-file.ts'

/** What resolution needs of a package.json, in the shape that import-meta-resolve expects. */
export interface Manifest {
  readonly exists: boolean
  readonly pjsonPath: string
  readonly name?: string | undefined
  readonly main?: string | undefined
  readonly type?: string | undefined
  readonly exports?: unknown
  readonly imports?: unknown
  /** All that the file holds. */
  readonly fields?: Readonly<Record<string, unknown>>
}

const decoder = new TextDecoder()
const textOf = (value: unknown) => (typeof value === 'string' && value !== '' ? value : undefined)

/** Changes whenever the file does. Undefined unless `path` is a regular file. */
export function versionOf(path: string): string | undefined {
  try {
    const stats = statSync(path, quietly)
    return stats?.isFile() ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : undefined
  } catch (error) {
    if (meansAbsent(error)) return undefined
    throw error
  }
}

function parse(pjsonPath: string): Manifest {
  const text = decoder.decode(readFile(pjsonPath))
  try {
    const fields = JSON.parse(text)
    const { name, main, type, exports, imports } = fields
    const checked = { name: textOf(name), main: textOf(main), type: textOf(type), exports: exports ?? undefined }
    return { exists: true, pjsonPath, imports, fields, ...checked }
  } catch (error) {
    // The parser's message quotes the file, which may be a link to one that a guest must not see.
    const position = / at position \d+/.exec(String(error))?.[0] ?? ''
    throw failure('ERR_INVALID_PACKAGE_CONFIG', `${pjsonPath} is not a valid JSON object${position}. Correct it.`)
  }
}

/** Each loader has a context of its own, but all those of one realm have the same array of roots. */
const byRoots = new WeakMap<object, Manifests>()

/** The package.json files that one realm of a chain has read, whichever part of it asked. */
export function manifestsOf({ roots }: Pick<LoaderContext, 'roots'>): Manifests {
  if (!byRoots.has(roots)) byRoots.set(roots, new Manifests())
  return byRoots.get(roots) as Manifests
}

export const forgetManifests = ({ roots }: Pick<LoaderContext, 'roots'>): boolean => byRoots.delete(roots)

/** The package.json files, each parsed once. */
export class Manifests {
  readonly #files = new Map<string, { manifest: Manifest; version: string | undefined; round: number }>()
  readonly #scopes = new Map<string, Manifest | null>()
  #round = 0

  read(path: string): Manifest {
    const known = this.#files.get(path)
    if (known?.round === this.#round) return known.manifest
    const version = versionOf(path)
    let manifest = known && known.version === version ? known.manifest : undefined
    manifest ??= version === undefined ? { exists: false, pjsonPath: path } : parse(path)
    this.#files.set(path, { manifest, version, round: this.#round })
    return manifest
  }

  in(folder: string): Manifest {
    return this.read(child(folder, 'package.json'))
  }

  /** The package.json that governs the files of `folder`. */
  scopeOf(folder: string): Manifest | null {
    let scope = this.#scopes.get(folder)
    if (scope !== undefined) return scope
    if (basename(folder) === 'node_modules') return null
    scope = this.in(folder)
    if (!scope.exists) scope = dirname(folder) === folder ? null : this.scopeOf(dirname(folder))
    this.#scopes.set(folder, scope)
    return scope
  }

  /** Has each file compared with the disk on its next use, which costs one `stat`. */
  doubt(): void {
    this.#round++
    this.#scopes.clear()
  }
}
