// Which package a key belongs to, a virtual one too.
import { dirname } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { Memo } from '../files/disk.ts'
import { Packages } from '../files/packages.ts'
import { folderOfKey, pathOfKey } from '../files/paths.ts'

export interface Package {
  readonly folder: string
  /** Its package.json. */
  readonly file: string
  /** Its `loadline` field, unchecked. */
  readonly declaration: unknown
  /** Whether that field may hold anything that bears on its own modules. */
  readonly isCustom: boolean
}

const mark = '#package='

/** Whether a key means the same to every package, though it is no file. */
export const isCommonKey = (key: string): boolean => /^(?:node|data):/.test(key)

/** Makes a virtual key a package's own, in a way that outlasts a restart of the chain. */
export const markKey = (key: string, { folder }: Package): string => key + mark + pathToFileURL(folder).href

export const unmarkKey = (key: string): string => (isMarked(key) ? key.slice(0, key.lastIndexOf(mark)) : key)

const foreignSuffix = '#foreign'

/**
 * A package's loaders see other packages' files under keys of their own. So they do not take those files for theirs,
 * and what a shared instance makes of one is never mistaken for what it makes for the file's owner.
 */
export const foreignKey = (key: string): string => key + foreignSuffix

export const realKey = (key: string): string =>
  key.endsWith(foreignSuffix) && key.startsWith('file:') ? key.slice(0, -foreignSuffix.length) : key

export const isMarked = (key: string): boolean => !key.startsWith('file:') && key.includes(`${mark}file:`)

/** Finds the packages of keys. `null` stands for no package. */
export class Owners {
  readonly #base: string
  readonly #packages: Packages
  readonly #byFolderUrl: Memo<Package | null>

  constructor(base: string, packages = new Packages()) {
    this.#base = base
    this.#packages = packages
    this.#byFolderUrl = packages.disk.memo()
  }

  /** It owns the virtual keys that no package has marked, whose imports are resolved against the base. */
  get main(): Package | null {
    return this.ofFolder(this.#base)
  }

  of(key: string): Package | null {
    if (isMarked(key)) return this.#ofUrl(`${key.slice(key.lastIndexOf(mark) + mark.length)}/`)
    if (!key.startsWith('file:')) return isCommonKey(key) ? null : this.main
    const folderUrl = folderOfKey(key)
    return folderUrl ? this.#byFolderUrl(folderUrl, () => this.#ofUrl(key)) : this.#ofUrl(key)
  }

  ofFolder(folder: string): Package | null {
    const manifest = this.#packages.ownerOf(folder)
    if (!manifest) return null
    const { folder: own, pjsonPath: file, fields } = manifest
    const declaration = fields.loadline
    return { folder: own, file, declaration, isCustom: declaration !== undefined && !onlyTrusts(declaration) }
  }

  #ofUrl(url: string): Package | null {
    const path = URL.canParse(url) ? pathOfKey(new URL('_', url).href) : undefined
    return path === undefined ? null : this.ofFolder(dirname(path))
  }
}

function onlyTrusts(declaration: unknown): boolean {
  const { trust, ...others } = Object(declaration)
  return Array.isArray(trust) && trust.every((name) => typeof name === 'string') && Object.keys(others).length === 0
}
