import { lstatSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { setImmediate, setTimeout } from 'node:timers/promises'
import { type Disk, isRecord, meansAbsent } from '../../src/loader/index.ts'
import { failure } from '../errors.ts'

const version = 1
/** Milliseconds after which a draft counts as left behind by a process that died. */
const draftLifetime = 2000

export const hashOf = (body: Uint8Array): string =>
  `sha256-${process.getBuiltinModule('node:crypto').hash('sha256', body, 'base64')}`

/** Pins each URL to what it first gave: the hash of its content, or the URL that it redirects to. */
export function openLockFile(path: string, disk: Disk) {
  const memo = disk.memo<Map<string, string>>()
  /** As the file has them now. Another service may have added some. */
  const pins = (): Map<string, string> => disk.trackCurrent(() => memo(path, () => readPins(path, disk)))[0]
  const accepts = (url: URL, pin: string): boolean => (pins().get(url.href) ?? pin) === pin
  let unsaved = new Map<string, string>()
  let saving: Promise<void> | undefined

  /** A new pin is on disk when this settles, so no module runs that the file does not have. */
  async function enforce(url: URL, pin: string): Promise<void> {
    if (!pins().has(url.href)) {
      unsaved.set(url.href, pin)
      // Replies that arrive together share a write.
      saving ??= save(unsaved)
      await saving
    }
    const kept = pins().get(url.href)
    if (kept === pin) return
    const problem = `${url} has changed: ${path} has ${kept}, but it now gives ${pin}.`
    throw failure('ERR_INTEGRITY', `${problem} To accept the change, delete its line from that file.`)
  }

  async function save(added: Map<string, string>): Promise<void> {
    const draft = `${path}.tmp`
    try {
      await setImmediate()
      mkdirSync(dirname(draft), { recursive: true })
      while (!claim(draft)) await setTimeout(5)
    } finally {
      unsaved = new Map()
      saving = undefined
    }
    try {
      const urls = Object.fromEntries([...new Map([...added, ...pins()])].sort(([a], [b]) => (a < b ? -1 : 1)))
      writeFileSync(draft, `${JSON.stringify({ version, urls }, null, 2)}\n`)
      renameSync(draft, path)
    } catch (error) {
      rmSync(draft, { force: true })
      throw error
    }
  }

  return { accepts, enforce }
}

function readPins(path: string, disk: Disk): Map<string, string> {
  try {
    const file = JSON.parse(new TextDecoder().decode(disk.read(path)))
    if (file?.version !== version) throw new Error(`its version is ${JSON.stringify(file?.version)}, not ${version}`)
    const pins = isRecord(file.urls) ? Object.entries<string>(file.urls) : undefined
    if (!pins?.every(([, pin]) => typeof pin === 'string')) throw new Error('"urls" must be an object of strings')
    return new Map(pins)
  } catch (cause) {
    if (meansAbsent(cause)) return new Map()
    throw failure('ERR_INVALID_LOCK', `Cannot use the lock file ${path}: ${(cause as Error).message}`, cause)
  }
}

/** Whoever creates the draft has the turn to write, until it is renamed into place. */
function claim(draft: string): boolean {
  try {
    writeFileSync(draft, '', { flag: 'wx' })
    return true
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
    if (isLeftBehind(draft)) clearAway(draft)
    return false
  }
}

/** This too goes by turns, or the slower of two would remove the draft that the faster has made since. */
function clearAway(draft: string): void {
  const turn = `${draft}.tmp`
  if (!claim(turn)) return
  try {
    if (isLeftBehind(draft)) rmSync(draft, { force: true })
  } finally {
    rmSync(turn, { force: true })
  }
}

function isLeftBehind(draft: string): boolean {
  const stats = lstatSync(draft, { throwIfNoEntry: false })
  return stats !== undefined && Math.abs(Date.now() - stats.mtimeMs) > draftLifetime
}
