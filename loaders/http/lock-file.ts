import { lstatSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { setImmediate, setTimeout } from 'node:timers/promises'
import { isRecord } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'

const version = 1
/** Milliseconds after which a draft counts as left behind by a process that died. */
const draftLifetime = 2000

export const hashOf = (body: Uint8Array): string =>
  `sha256-${process.getBuiltinModule('node:crypto').hash('sha256', body, 'base64')}`

/** Pins each URL to what it first gave: the hash of its content, or the URL that it redirects to. */
export class LockFile {
  readonly #path: string
  #pins = new Map<string, string>()
  /** Of the file as it was last read or written. */
  #stamp: string | undefined
  #unsaved = new Map<string, string>()
  #saving: Promise<void> | undefined

  constructor(path: string) {
    this.#path = path
  }

  accepts(url: URL, pin: string): boolean {
    this.#refresh()
    return (this.#pins.get(url.href) ?? pin) === pin
  }

  /** A new pin is on disk when this settles, so no module runs that the file does not have. */
  async enforce(url: URL, pin: string): Promise<void> {
    if (!this.accepts(url, pin)) throw this.#mismatch(url.href, pin)
    if (this.#pins.has(url.href)) return
    this.#unsaved.set(url.href, pin)
    // Replies that arrive together share a write.
    this.#saving ??= this.#save()
    await this.#saving
    if (this.#pins.get(url.href) !== pin) throw this.#mismatch(url.href, pin)
  }

  async #save(): Promise<void> {
    const draft = `${this.#path}.tmp`
    const unsaved = this.#unsaved
    try {
      await setImmediate()
      mkdirSync(dirname(draft), { recursive: true })
      while (!claim(draft)) await setTimeout(5)
    } finally {
      this.#unsaved = new Map()
      this.#saving = undefined
    }
    try {
      // Another service may have added pins meanwhile, and those stand.
      this.#refresh()
      const pins = new Map([...unsaved, ...this.#pins])
      const urls = Object.fromEntries([...pins].sort(([a], [b]) => (a < b ? -1 : 1)))
      writeFileSync(draft, `${JSON.stringify({ version, urls }, null, 2)}\n`)
      const stamp = stampOf(draft)
      renameSync(draft, this.#path)
      this.#pins = pins
      this.#stamp = stamp
    } catch (error) {
      rmSync(draft, { force: true })
      throw error
    }
  }

  #refresh(): void {
    const stamp = stampOf(this.#path)
    if (stamp === this.#stamp) return
    this.#pins = new Map(stamp === undefined ? [] : this.#read())
    this.#stamp = stamp
  }

  #read(): [string, string][] {
    try {
      const file = JSON.parse(new TextDecoder().decode(readFileSync(this.#path)))
      if (file?.version !== version) throw new Error(`its version is ${file?.version}, not ${version}`)
      const pins = isRecord(file.urls) ? Object.entries<string>(file.urls) : undefined
      if (!pins?.every(([, pin]) => typeof pin === 'string')) throw new Error('"urls" must be an object of strings')
      return pins
    } catch (cause) {
      throw failure('ERR_INVALID_LOCK', `Cannot use the lock file ${this.#path}: ${(cause as Error).message}`, cause)
    }
  }

  #mismatch(url: string, pin: string): Error {
    const problem = `${url} has changed: ${this.#path} has ${this.#pins.get(url)}, but it now gives ${pin}.`
    return failure('ERR_INTEGRITY', `${problem} To accept the change, delete its line from that file.`)
  }
}

function stampOf(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false })
  return stats && `${stats.ino} ${stats.size} ${stats.mtimeMs}`
}

/** Whoever creates the draft has the turn to write, until it is renamed into place. */
function claim(draft: string): boolean {
  try {
    writeFileSync(draft, '', { flag: 'wx' })
    return true
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
    const stats = lstatSync(draft, { throwIfNoEntry: false })
    if (stats && Math.abs(Date.now() - stats.mtimeMs) > draftLifetime) rmSync(draft, { force: true })
    return false
  }
}
