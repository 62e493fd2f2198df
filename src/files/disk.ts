// The one view of the disk. Every look through it leaves a fact: a path, and a stamp of what was seen there. The facts
// that an answer rests on are its basis, and `changed` is the one judge of whether they still hold.
import type { Stats } from 'node:fs'
import { dirname, resolve, sep } from 'node:path'
import { LoaderError } from '../protocol/errors.ts'
import { limits } from '../protocol/limits.ts'
import { digest } from '../system/hash.ts'
import { jsonWeight } from '../system/json-weight.ts'
import { orNothing } from '../system/or-nothing.ts'
import { attachBasis, type Basis, fact, factsOf, indirect, restamped } from './basis.ts'
import { ancestors, child } from './paths.ts'
import { SideFiles } from './side-files.ts'

// An import would have Node load all that this module loads on first use.
const fs = process.getBuiltinModule('node:fs')

export interface Entry {
  /** The real path. For something absent, where it would be, so that confinement can judge it just the same. */
  readonly path: string
  readonly kind: 'file' | 'folder' | 'special' | 'absent' | 'unreadable'
  /** Why it is unreadable. */
  readonly error?: unknown
  /** For a judge, of a folder whose names cannot change without changing this. */
  readonly version?: string
}

/** Gives what `make` gave for the same key before, for as long as all that it looked at is believed to hold. */
export type Memo<T> = (key: string, make: () => T) => T

interface Remembered {
  readonly value: unknown
  readonly basis: Basis
  phase: number
}

/** Guests choose what is asked, so all memos start afresh when they hold about this many bytes. */
const maxMemoWeight = 48 * 1024 * 1024
const entryWeight = 400
const maxLinks = 40
const absentCodes = new Set<unknown>(['ENOENT', 'ENOTDIR', 'ENAMETOOLONG', 'ELOOP'])
/** These say nothing of the file. */
const shortageCodes = new Set<unknown>(['EMFILE', 'ENFILE'])
const quietly = { throwIfNoEntry: false } as const
// Opening a named pipe would otherwise wait for a writer.
const readFlags = fs.constants.O_RDONLY | (fs.constants.O_NONBLOCK ?? 0)

/** The stamp of content is this mark, a version, and after a space perhaps a digest. Any other stamp is an entry's. */
const contentMark = '='
/** The stamp of a file that may have changed after it was read. */
const unknown = `${contentMark}?`

/** File times come from a clock that ticks up to this many milliseconds late. */
const clockTick = 16
/** Some file systems round times down to one or two seconds. */
const coarseTick = 2000

export const meansAbsent = (error: unknown): boolean => absentCodes.has((error as NodeJS.ErrnoException).code)

export const notRegular = (path: string): Error =>
  new LoaderError(`${path} is a pipe, socket or device. Only regular files can be loaded.`, {
    code: 'ERR_IMPORT_DENIED',
  })

export class Disk {
  /** Only what exists, so that a file which a program writes is found. */
  #entries = new Map<string, Entry>()
  readonly #digests = new Map<string, { version: string; digest: string }>()
  #memos = new WeakMap<object, Map<string, Remembered>>()
  #memoWeight = 0
  /** The facts of the work that is being tracked. */
  #basis: Basis | undefined
  /** Counts the times that it has been doubted, from 1. What was seen in an earlier phase may have changed. */
  phase = 1
  /** In this phase, the versions of the files that `locate` has come to. */
  readonly #versions: Map<string, string> | undefined
  /** By a path that was absent, the version that its folder had. */
  readonly #absentIn = new Map<string, string>()
  #forgottenAt = Date.now()
  #sideFiles: SideFiles | undefined
  /** Whether a file is sure to come to `byContent`, which then need not read it again. */
  wantsDigest = (_path: string): boolean => false

  /** With `isJudge`, a file is looked at once in each phase, for its place and its content alike. */
  constructor(isJudge = false) {
    this.#versions = isJudge ? new Map() : undefined
  }

  /** Runs synchronous work, and gives its result with all that it looked at. What it throws carries that too. */
  track<T>(work: () => T): [value: T, basis: Basis] {
    const outer = this.#basis
    this.#basis = ''
    try {
      return [work(), this.#basis]
    } catch (error) {
      throw attachBasis(error, this.#basis)
    } finally {
      this.#basis = outer === undefined ? undefined : outer + this.#basis
    }
  }

  /** As `track`, but the work is done again if anything that it remembered has changed. */
  trackCurrent<T>(work: () => T): [value: T, basis: Basis] {
    const tracked = this.track(work)
    if (this.changed(tracked[1]).length === 0) return tracked
    this.doubt()
    return this.track(work)
  }

  memo<T>(): Memo<T> {
    const memo: Memo<T> = (key, make) => {
      const kept = this.#memos.get(memo)?.get(key)
      if (kept && (kept.phase === this.phase || this.changed(kept.basis).length === 0)) {
        kept.phase = this.phase
        this.#note(kept.basis)
        return kept.value as T
      }
      const [value, basis] = this.track(make)
      this.#remember(memo, key, { value, basis, phase: this.phase })
      return value
    }
    return memo
  }

  /** Has all that is remembered compared with the disk on its next use, or all but where paths lead. */
  doubt(withPlaces = true): void {
    if (withPlaces && this.#entries.size > 0) this.#entries = new Map()
    if (this.#versions?.size) this.#versions.clear()
    this.phase++
  }

  /** As `doubt`, at the moment when loaders too forget what they know of the disk, since these keys or paths changed. */
  forget(changed: readonly string[] | undefined): void {
    this.doubt()
    this.#forgottenAt = Date.now()
    if (changed) this.#sideFiles?.renew(changed, (path) => this.#stampOfVersion(path, statOf(path)))
    else this.#sideFiles = undefined
  }

  /** What is at an absolute, normal path, with one `lstat` for each file and folder on the way. */
  locate(path: string): Entry {
    const entry = this.#locate(path, { followed: 0 })
    this.#note(fact(path, stampOfEntry(path, entry)))
    return entry
  }

  /** Reads a regular file of at most `limit` bytes into a buffer that shares memory with no other. */
  read(path: string, limit: number = limits.bodySize): Buffer {
    const readAt = Date.now()
    let file: [Buffer, Stats]
    try {
      file = readRegular(path, limit)
    } catch {
      file = this.#readAgain(path, limit)
    }
    const [bytes, stats] = file
    // A second write within one tick would leave the same version, so only the content can tell.
    const version = isOlder(stats, readAt) ? versionOf(stats) : ''
    this.#note(fact(path, contentMark + version + (!version || this.wantsDigest(path) ? ` ${digest(bytes)}` : '')))
    return bytes
  }

  /** The text of a package.json or the like, which a memo is about to hold as a value. */
  readSettings(path: string): string {
    const text = new TextDecoder().decode(this.read(path, limits.settingsSize))
    // A short one is not worth weighing.
    this.#memoWeight += text.length > 16 * 1024 ? jsonWeight(text) : 8 * text.length
    return text
  }

  /** The basis of files that a loader has read by itself, at any time since it was last told to forget them. */
  basisOf(paths: readonly string[]): Basis {
    return paths.map((path) => fact(path, this.#stampOfSideFile(path))).join('')
  }

  /** The basis of files that nobody has read yet. */
  basisNow(paths: readonly string[]): Basis {
    return paths.map((path) => fact(path, this.#stampOfContent(path))).join('')
  }

  /**
   * The paths whose facts no longer hold. It believes the entries that it remembers, so a judge of the present is a
   * new `Disk`.
   */
  changed(basis: Basis): string[] {
    return factsOf(basis).flatMap(([name, stamp]) => (this.holds(name, stamp) ? [] : name))
  }

  holds(name: string, given: string): boolean {
    const stamp = direct(given)
    if (stamp === '') return true
    if (stamp[0] !== contentMark) return stamp === this.#stampOfEntry(name)
    const end = stamp.indexOf(' ')
    const version = end < 0 ? stamp : stamp.slice(0, end)
    if (this.#versions?.get(name) === version) return true
    const stats = statOf(name)
    if (!stats) return false
    this.#versions?.set(name, contentMark + versionOf(stats))
    return (
      version === contentMark + versionOf(stats) ||
      (end > 0 && stamp.slice(end + 1) === (this.digestOf(name, stats) || null))
    )
  }

  /** The same facts, each once, with digests that hold through a `touch` or a checkout. */
  byContent(basis: Basis): Basis {
    return restamped(basis, (name, stamp) => {
      if (direct(stamp)[0] !== contentMark || stamp.includes(' ')) return stamp
      const version = direct(stamp).slice(contentMark.length)
      if (this.#digests.get(name)?.version !== version) this.digestOf(name)
      const known = this.#digests.get(name)
      return known?.version === version ? `${stamp} ${known.digest}` : stamp
    })
  }

  /** Facts of the same kinds about the same paths, as they are now. */
  renewed(basis: Basis): Basis {
    return restamped(basis, (name, stamp) =>
      direct(stamp)[0] === contentMark ? this.#stampOfContent(name) : direct(stamp) && this.#stampOfEntry(name),
    )
  }

  /** Of a file's content or a folder's names. One that stays as it is is read once. */
  digestOf(path: string, stats = statOf(path)): string {
    if (!stats) return ''
    const version = versionOf(stats)
    const known = this.#digests.get(path)
    if (known?.version === version) return known.digest
    const isSettled = isOlder(stats, Date.now())
    try {
      const made = digest(stats.isDirectory() ? `\0${fs.readdirSync(path).sort().join('\0')}` : readRegular(path)[0])
      // A write during the read shows only afterwards.
      if (isSettled && versionOf(fs.statSync(path)) === version) this.#digests.set(path, { version, digest: made })
      return made
    } catch {
      // Only its version can vouch for what cannot be read.
      return ''
    }
  }

  /** Whether a path has led to what is there now since `time`. A deletion leaves its time on the folder. */
  isUnchangedSince(path: string, time: number): boolean {
    const way: Way = new Map()
    const { path: real } = new Disk().#locate(path, { followed: 0, way })
    const end = ancestors(real).find((place) => way.get(place))
    // A write in a folder sets both of its times, and a move only one.
    const isOnlyWrittenIn = (stats: Stats): boolean => stats.isDirectory() && stats.mtimeMs === stats.ctimeMs
    return [...way].every(
      ([place, stats]) => !stats || isOlder(stats, time) || (place !== end && isOnlyWrittenIn(stats)),
    )
  }

  /** Each path that decides where these lead: their folders, and every link on the way with the folders of its target. */
  static waysTo(paths: readonly string[]): string[] {
    const disk = new Disk()
    const way: Way = new Map()
    for (const path of paths) disk.#locate(path, { followed: 0, way })
    return [...way.keys()]
  }

  /** A failure has no version of its own. Its stamp is taken first, so that it cannot vouch for a file that came later. */
  #readAgain(path: string, limit: number): [Buffer, Stats] {
    const stamp = this.#stampOfContent(path)
    try {
      return readRegular(path, limit)
    } catch (error) {
      this.#note(fact(path, shortageCodes.has((error as NodeJS.ErrnoException).code) ? unknown : stamp))
      throw error
    }
  }

  #remember(memo: object, key: string, remembered: Remembered): void {
    this.#memoWeight += entryWeight + key.length
    if (this.#memoWeight > maxMemoWeight) {
      this.#memos = new WeakMap()
      this.#memoWeight = 0
      this.#digests.clear()
      this.doubt()
    }
    this.#memos.set(memo, (this.#memos.get(memo) ?? new Map()).set(key, remembered))
  }

  #note(basis: Basis): void {
    if (this.#basis !== undefined) this.#basis += basis
  }

  #stampOfEntry(path: string): string {
    return stampOfEntry(path, this.#locate(path, { followed: 0 }))
  }

  #stampOfContent(path: string): string {
    const stats = statOf(path)
    if (!stats) return this.#stampOfEntry(path)
    return contentMark + (isOlder(stats, Date.now()) ? versionOf(stats) : ` ${this.digestOf(path, stats)}`)
  }

  #stampOfVersion(path: string, stats: Stats | undefined): string {
    return stats ? contentMark + versionOf(stats) : this.#stampOfEntry(path)
  }

  #stampOfSideFile(path: string): string {
    const stats = statOf(path)
    const stamp = this.#stampOfVersion(path, stats)
    const isEdited = stats && !isOlder(stats, this.#forgottenAt)
    this.#sideFiles ??= new SideFiles()
    const isUnmoved = stats && !isEdited ? () => this.isUnchangedSince(path, this.#forgottenAt) : undefined
    return this.#sideFiles.isAsRead(path, stamp, isUnmoved) && !isEdited ? stamp : unknown
  }

  #locate(path: string, walk: Walk): Entry {
    const known = this.#entries.get(path)
    if (known) return known
    // A loop, because a specifier can have more segments than the stack has room for.
    const pending: string[] = []
    let entry: Entry | undefined
    for (let below = path; !entry; ) {
      const above = dirname(below)
      if (above !== below) pending.push(below)
      entry = above === below ? { path: above, kind: 'folder' } : this.#entries.get(above)
      below = above
    }
    for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
      if (entry.kind !== 'folder') {
        const rest = path.slice(dirname(next).length + 1)
        return { ...entry, path: child(entry.path, rest), kind: entry.kind === 'unreadable' ? entry.kind : 'absent' }
      }
      entry = this.#inspectIn(entry, next.slice(next.lastIndexOf(sep) + 1), walk)
      if (entry.kind === 'file' || entry.kind === 'folder') this.#entries.set(next, entry)
    }
    return entry
  }

  /** Most facts are of something absent, and one look at their folder confirms them all. */
  #inspectIn({ path: folder, version }: Entry, name: string, walk: Walk): Entry {
    const path = child(folder, name)
    if (version && this.#absentIn.get(path) === version) return { path, kind: 'absent' }
    const links = walk.followed
    const entry = this.#inspect(path, walk)
    if (version && entry.kind === 'absent' && walk.followed === links) this.#absentIn.set(path, version)
    return entry
  }

  #inspect(path: string, walk: Walk): Entry {
    walk.way?.set(path, undefined)
    try {
      // Yarn's Plug'n'Play has `node:fs` look into the archives that it keeps packages in.
      const isArchive = path.endsWith('.zip') && process.versions.pnp && statOf(child(path, 'node_modules'))
      const lookedAt = this.#versions ? Date.now() : 0
      const stats = isArchive || fs.lstatSync(path, quietly)
      walk.way?.set(path, stats)
      if (stats?.isDirectory() && isOlder(stats, lookedAt)) return { path, kind: 'folder', version: versionOf(stats) }
      if (stats?.isSymbolicLink()) return this.#follow(path, walk)
      if (stats?.isFile()) this.#versions?.set(path, contentMark + versionOf(stats))
      if (stats) return { path, kind: stats.isFile() ? 'file' : stats.isDirectory() ? 'folder' : 'special' }
    } catch (error) {
      if (!meansAbsent(error)) return { path, kind: 'unreadable', error }
    }
    return { path, kind: 'absent' }
  }

  /** Unlike `realpath`, this also says where a dangling link points. */
  #follow(link: string, walk: Walk): Entry {
    if (++walk.followed > maxLinks) return { path: link, kind: 'absent' }
    return this.#locate(resolve(dirname(link), fs.readlinkSync(link)), walk)
  }
}

const direct = (stamp: string): string => (stamp[0] === indirect ? stamp.slice(1) : stamp)

/** Each path that was looked at, with what was there. */
type Way = Map<string, Stats | undefined>

interface Walk {
  followed: number
  way?: Way
}

/** A path with a NUL is unreadable wherever it leads, and a stamp cannot hold one. */
const stampOfEntry = (asked: string, { path, kind }: Entry): string =>
  path === asked || kind === 'unreadable' ? kind : `${kind} ${path}`

/** No program can set ctime back, as it can mtime. */
const versionOf = ({ dev, ino, size, ctimeMs }: Stats): string => `${dev}:${ino}:${size}:${ctimeMs}`

const isOlder = ({ ctimeMs }: Stats, time: number): boolean =>
  ctimeMs + (ctimeMs % 1000 === 0 ? coarseTick : clockTick) < time

/** Nothing for a path that is absent or out of reach. Its entry says which. */
export const statOf = (path: string | undefined): Stats | undefined =>
  path === undefined ? undefined : orNothing(() => fs.statSync(path, quietly))

function readRegular(path: string, limit: number = limits.bodySize): [Buffer, Stats] {
  const descriptor = fs.openSync(path, readFlags)
  try {
    const stats = fs.fstatSync(descriptor)
    if (!stats.isFile()) throw notRegular(path)
    const { size } = stats
    if (size > limit) {
      const message = `${path} has ${size} bytes, and may have ${limit}.`
      throw new LoaderError(message, { code: 'ERR_LIMIT_EXCEEDED' })
    }
    const bytes = Buffer.allocUnsafeSlow(size)
    for (let filled = 0; filled < size; ) {
      const count = fs.readSync(descriptor, bytes, filled, size - filled, filled)
      if (count === 0) return [Buffer.from(new Uint8Array(bytes.subarray(0, filled)).buffer), stats]
      filled += count
    }
    return [bytes, stats]
  } finally {
    fs.closeSync(descriptor)
  }
}
