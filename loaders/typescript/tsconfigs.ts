import { dirname } from 'node:path'
import { ancestors, child } from '../default/disk.ts'
import { versionOf } from '../default/manifests.ts'
import { readTsconfig, type Tsconfig } from './read-tsconfig.ts'

/** The settings of one source file. `files` are all that could change them, absent ones too. */
export type Project = Pick<Tsconfig, 'options' | 'files' | 'candidates'>

/** A published package's tsconfig often extends a file that was not published. */
const installed = /[\\/]node_modules[\\/]/
const none: Project = { options: {}, files: [], candidates: () => [] }

/** Finds the tsconfig that governs a file, and remembers what it read. */
export class Tsconfigs {
  readonly #read = new Map<string, Tsconfig>()
  readonly #versions = new Map<string, string | undefined>()

  /** As `of`, but compared with the disk, which costs a `stat` for each of the project's `files`. */
  current(path: string): Project {
    const project = this.of(path)
    if (project.files.every((file) => this.#versions.get(file) === versionOf(file))) return project
    this.forget()
    return this.of(path)
  }

  of(path: string): Project {
    if (installed.test(path)) return none
    try {
      return this.#find(path)
    } catch (error) {
      this.forget()
      throw error
    }
  }

  forget(): void {
    this.#read.clear()
    this.#versions.clear()
  }

  #find(path: string): Project {
    const files = new Set<string>()
    for (const folder of ancestors(dirname(path))) {
      const nearest = this.#at(child(folder, 'tsconfig.json'), files)
      if (!nearest) continue
      const owner = nearest.references.length > 0 ? this.#owner(nearest, path, files) : undefined
      const { options, candidates } = owner ?? nearest
      return { options, candidates, files: [...files] }
    }
    return { ...none, files: [...files] }
  }

  /** The first that includes `path`, of `root` and those that it refers to. */
  #owner(root: Tsconfig, path: string, files: Set<string>): Tsconfig | undefined {
    // A Set's iterator also visits what is added on the way.
    const reached = new Set([root])
    for (const tsconfig of reached) {
      if (tsconfig.includes(path)) return tsconfig
      for (const reference of tsconfig.references) reached.add(this.#at(reference, files) ?? root)
    }
    return undefined
  }

  /** Adds what it looked at to `files`. */
  #at(path: string, files: Set<string>): Tsconfig | undefined {
    files.add(path)
    if (this.#versionOf(path) === undefined) return undefined
    const tsconfig = this.#read.get(path) ?? readTsconfig(path)
    this.#read.set(path, tsconfig)
    for (const file of tsconfig.files) {
      this.#versionOf(file)
      files.add(file)
    }
    return tsconfig
  }

  #versionOf(path: string): string | undefined {
    if (!this.#versions.has(path)) this.#versions.set(path, versionOf(path))
    return this.#versions.get(path)
  }
}
