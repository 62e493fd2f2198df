// Which package a module belongs to.
import { readFileSync, statSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'

export type PackageFields = Readonly<Record<string, unknown>>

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
/** A package.json with no other fields than these only says how to read a folder of a larger package. */
const folderFields = new Set(['type', 'sideEffects'])
const plainFileUrl = /^file:\/\/\/[^?#]*$/

/** Whether a key means the same to every package, though it is no file. */
export const isCommonKey = (key: string): boolean => /^(?:node|data):/.test(key)

/** Makes a virtual key a package's own, in a way that outlasts a restart of the chain. */
export const markKey = (key: string, { folder }: Package): string => key + mark + pathToFileURL(folder).href

export const unmarkKey = (key: string): string => (isMarked(key) ? key.slice(0, key.lastIndexOf(mark)) : key)

export const isMarked = (key: string): boolean => !key.startsWith('file:') && key.includes(`${mark}file:`)

/** The name that `folder` is installed under, if it is `node_modules/name` or `node_modules/@scope/name`. */
export const installedName = (folder: string): string | undefined =>
  /[/\\]node_modules[/\\]((?:@[^/\\]+[/\\])?[^/\\@][^/\\]*)$/.exec(folder)?.[1]?.replace('\\', '/')

export function readPackageFields(folder: string): PackageFields | undefined {
  const file = join(folder, 'package.json')
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return undefined
  try {
    return { ...JSON.parse(new TextDecoder().decode(readFileSync(file))) }
  } catch {
    throw Object.assign(new Error(`${file} is not valid JSON. Correct it.`), { code: 'ERR_INVALID_PACKAGE_CONFIG' })
  }
}

/** Finds the packages of keys, and remembers them by folder. `null` stands for no package. */
export class Owners {
  readonly #base: string
  readonly #read: (folder: string) => PackageFields | undefined
  readonly #byFolder = new Map<string, Package | null>()
  readonly #byFolderUrl = new Map<string, Package | null>()

  constructor(base: string, read = readPackageFields) {
    this.#base = base
    this.#read = read
  }

  /** It owns the virtual keys that no package has marked, whose imports are resolved against the base. */
  get main(): Package | null {
    return this.ofFolder(this.#base)
  }

  of(key: string): Package | null {
    const folderUrl = key.slice(0, key.lastIndexOf('/') + 1)
    let owner = this.#byFolderUrl.get(folderUrl)
    if (owner !== undefined) return owner
    if (isMarked(key)) return this.#ofUrl(`${key.slice(key.lastIndexOf(mark) + mark.length)}/`)
    if (!key.startsWith('file:')) return isCommonKey(key) ? null : this.main
    owner = this.#ofUrl(key)
    if (plainFileUrl.test(folderUrl)) this.#byFolderUrl.set(folderUrl, owner)
    return owner
  }

  ofFolder(folder: string): Package | null {
    let owner = this.#byFolder.get(folder)
    if (owner === undefined) {
      owner = this.#find(folder)
      this.#byFolder.set(folder, owner)
    }
    return owner
  }

  #ofUrl(url: string): Package | null {
    let path: string
    try {
      path = fileURLToPath(new URL('_', url))
    } catch {
      // It only looks like a file's URL.
      return null
    }
    return this.ofFolder(dirname(path))
  }

  #find(folder: string): Package | null {
    if (basename(folder) === 'node_modules') return null
    const fields = this.#read(folder)
    if (!fields || Object.keys(fields).every((name) => folderFields.has(name))) {
      return dirname(folder) === folder ? null : this.ofFolder(dirname(folder))
    }
    const declaration = fields.loadline
    const isCustom = declaration !== undefined && !onlyTrusts(declaration)
    return { folder, file: join(folder, 'package.json'), declaration, isCustom }
  }
}

function onlyTrusts(declaration: unknown): boolean {
  const { trust, ...others } = Object(declaration)
  return Array.isArray(trust) && trust.every((name) => typeof name === 'string') && Object.keys(others).length === 0
}
