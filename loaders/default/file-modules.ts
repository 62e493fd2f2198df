import { extname, sep } from 'node:path'
import { pathToFileURL } from 'node:url'
import { type LoaderResult, types } from '../../src/loader/index.ts'
import { hasModuleSyntax } from './detect-syntax.ts'
import { meansAbsent } from './disk.ts'
import { notFound } from './errors.ts'
import { finishedTypes } from './extensions.ts'
import { type Manifests, versionOf } from './manifests.ts'
import { readFile } from './read-file.ts'

const typeByExtension = new Map<string, string>([
  ...finishedTypes,
  ['.ts', types.typescript],
  ['.mts', types.typescript],
  ['.cts', types.typescript],
  ['.tsx', types.tsx],
  ['.jsx', types.jsx],
  ['.node', types.addon],
])

const sameInUrl = /^[\w.@+-]+$/
/** Bodies that were read for their syntax may never be asked for, so only this many bytes of them are kept. */
const maxHeldBytes = 16 * 1024 * 1024

/** Gives a file its key, type and body. */
export class FileModules {
  readonly #manifests: Manifests
  readonly #onUnreadable: () => void
  readonly #results = new Map<string, LoaderResult>()
  readonly #folderUrls = new Map<string, string>()
  readonly #held = new Map<string, { bytes: Buffer; version: string | undefined }>()
  #heldBytes = 0

  constructor(manifests: Manifests, onUnreadable: () => void) {
    this.#manifests = manifests
    this.#onUnreadable = onUnreadable
  }

  /** `path` is a real path. */
  at(path: string): LoaderResult {
    let result = this.#results.get(path)
    if (result) return result
    const cut = path.lastIndexOf(sep)
    const folder = path.slice(0, cut) || sep
    const name = path.slice(cut + 1)
    const key = sameInUrl.test(name) ? this.#urlOf(folder) + name : pathToFileURL(path).href
    result = { key, type: this.#typeOf(path, folder, name), body: () => this.#takeHeld(path) ?? this.#read(path) }
    this.#results.set(path, result)
    return result
  }

  #urlOf(folder: string): string {
    let url = this.#folderUrls.get(folder)
    if (url === undefined) {
      url = pathToFileURL(folder + sep).href
      this.#folderUrls.set(folder, url)
    }
    return url
  }

  #typeOf(path: string, folder: string, name: string): string {
    const extension = name.endsWith('.js') ? '' : extname(name)
    if (extension !== '') return typeByExtension.get(extension) ?? types.unknown
    const declared = this.#manifests.scopeOf(folder)?.type
    if (declared === 'module') return types.javascript
    if (declared === 'commonjs') return types.commonjs
    return hasModuleSyntax(this.#hold(path).toString()) ? types.javascript : types.commonjs
  }

  #hold(path: string): Buffer {
    const version = versionOf(path)
    const bytes = this.#read(path)
    if (this.#heldBytes > maxHeldBytes) {
      this.#held.clear()
      this.#heldBytes = 0
    }
    this.#held.set(path, { bytes, version })
    this.#heldBytes += bytes.length
    return bytes
  }

  #takeHeld(path: string): Buffer | undefined {
    const held = this.#held.get(path)
    if (!held) return undefined
    this.#held.delete(path)
    this.#heldBytes -= held.bytes.length
    return held.version === versionOf(path) ? held.bytes : undefined
  }

  #read(path: string): Buffer {
    try {
      return readFile(path)
    } catch (error) {
      this.#onUnreadable()
      throw meansAbsent(error) ? notFound('import', `Cannot find module '${path}': it has been removed.`) : error
    }
  }
}
