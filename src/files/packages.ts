// package.json files, and the package that a folder belongs to.
import { existsSync } from 'node:fs'
import { basename, dirname } from 'node:path'
import { LoaderError } from '../protocol/errors.ts'
import { Disk, type Memo } from './disk.ts'
import { ancestors, child, holdsHome } from './paths.ts'
import { currentYarnTable, folderInYarnStore, type YarnTable } from './yarn.ts'

/** A package.json, in the shape that import-meta-resolve expects. */
export interface Manifest {
  readonly exists: boolean
  readonly folder: string
  readonly pjsonPath: string
  readonly name?: string | undefined
  readonly main?: string | undefined
  readonly type?: string | undefined
  readonly exports?: unknown
  readonly imports?: unknown
  /** All that the file holds. */
  readonly fields: Readonly<Record<string, unknown>>
}

/** A package.json with no other fields than these only says how to read a folder of a larger package. */
const folderFields = new Set(['type', 'sideEffects'])

/**
 * The default root for code in `folder`: the nearest folder with a package.json, else `folder` itself. The home folder
 * and those above it are never one, so code that lies right in one of them has none.
 */
export function findRoot(folder: string): string | undefined {
  const nearest = ancestors(folder).find((above) => existsSync(child(above, 'package.json')))
  return [nearest, folder].find((root) => root !== undefined && !holdsHome(root))
}

export class Packages {
  readonly disk: Disk
  readonly #manifests: Memo<Manifest>
  readonly #scopes: Memo<Manifest | undefined>
  readonly #yarnTables: Memo<YarnTable>

  constructor(disk = new Disk()) {
    this.disk = disk
    this.#manifests = disk.memo()
    this.#scopes = disk.memo()
    this.#yarnTables = disk.memo()
  }

  manifestIn(folder: string): Manifest {
    return this.#manifests(folder, () => {
      const pjsonPath = child(folder, 'package.json')
      const { kind, error } = this.disk.locate(pjsonPath)
      if (kind === 'unreadable') throw error
      return kind === 'file' ? this.#parse(folder, pjsonPath) : { exists: false, folder, pjsonPath, fields: {} }
    })
  }

  /** The package.json that governs the files of `folder`, as Node finds it: never across a `node_modules`. */
  scopeOf(folder: string): Manifest | undefined {
    return this.#scopes(folder, () => {
      if (basename(folder) === 'node_modules') return undefined
      const manifest = this.manifestIn(folder)
      return manifest.exists ? manifest : this.#scopeAbove(folder)
    })
  }

  /** The package.json of the package that `folder` is a part of. */
  ownerOf(folder: string): Manifest | undefined {
    let scope = this.scopeOf(folder)
    while (scope && !this.#startsPackage(scope)) scope = this.#scopeAbove(scope.folder)
    return scope
  }

  /** The `node_modules/name` that code in `folder` finds. It may be a link. */
  installedAt(name: string, folder: string): string | undefined {
    const table = process.versions.pnp && this.#yarnTables('', () => currentYarnTable(this.disk))
    const inYarnStore = table && folderInYarnStore(table, name, folder)
    if (inYarnStore) return inYarnStore
    for (const above of ancestors(folder)) {
      const modules = child(above, 'node_modules')
      if (this.disk.locate(modules).kind !== 'folder') continue
      const path = name.split('/').reduce(child, modules)
      if (this.disk.locate(path).kind === 'folder') return path
    }
    return undefined
  }

  #startsPackage({ fields }: Manifest): boolean {
    for (const name in fields) if (!folderFields.has(name)) return true
    return false
  }

  #scopeAbove(folder: string): Manifest | undefined {
    return dirname(folder) === folder ? undefined : this.scopeOf(dirname(folder))
  }

  #parse(folder: string, pjsonPath: string): Manifest {
    const text = this.disk.readSettings(pjsonPath)
    try {
      const fields = JSON.parse(text)
      const { name, main, type, exports, imports } = fields
      const checked = { name: nameOf(name), main: nameOf(main), type: nameOf(type), exports: exports ?? undefined }
      return { exists: true, folder, pjsonPath, imports, fields, ...checked }
    } catch (error) {
      // The parser's message quotes the file, which may be a link to one that a guest must not see.
      const position = / at position \d+/.exec(String(error))?.[0] ?? ''
      const message = `${pjsonPath} is not a valid JSON object${position}. Correct it.`
      throw new LoaderError(message, { code: 'ERR_INVALID_PACKAGE_CONFIG' })
    }
  }
}

const nameOf = (value: unknown): string | undefined => (typeof value === 'string' && value !== '' ? value : undefined)
