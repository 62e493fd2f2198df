import { installedPackageOf } from '../../files/paths.ts'
import type { DiskStore } from '../../files/store.ts'
import { digest } from '../../system/hash.ts'
import type { CodeKind } from '../../wasi/binding.ts'
import { engineVersion } from '../../wasi/instance.ts'
import type { Content } from '../source.ts'
import type { Compiled } from './compiler.ts'
import { Pack } from './pack.ts'

/** Raise it when a pack, the outline or the CommonJS wrapper changes. */
const formatVersion = 2
/** A larger module has a pack of its own, so that its neighbours' users do not read it. */
const largestSharingBody = 256 * 1024
const restMilliseconds = 1000

/** The bytecode cache. Packs are held while modules are being loaded, and saved and let go when that stops. */
export class Packs {
  readonly #store: DiskStore
  readonly #onUnsaved: () => void
  readonly #build = `bytecode ${formatVersion} ${engineVersion()}`
  /** By folder, and by package. */
  readonly #open = new Map<string, Pack>()
  #timer: NodeJS.Timeout | undefined
  #isBusy = false

  /** `onUnsaved` asks for a call of `close` before the thread ends. */
  constructor(store: DiskStore, onUnsaved: () => void) {
    this.#store = store
    this.#onUnsaved = onUnsaved
  }

  through(kind: CodeKind, key: string, body: Content, compile: () => Compiled | undefined): Compiled | undefined {
    const pack = body.length > largestSharingBody ? this.#packAt(`${key}\0`) : this.#packOfFolder(key)
    const stamp = kind[0] + digest(body)
    // An edit replaces a file's bytecode. Any other key can mean different modules to different programs.
    const slot = key.startsWith('file:') ? key : stamp + key
    this.#isBusy = true
    this.#timer ??= setInterval(() => this.#closeIfAtRest(), restMilliseconds).unref()
    const kept = pack.get(slot, stamp)
    const made = kept ? undefined : compile()
    if (made) pack.add(slot, { ...made, stamp })
    if (!pack.isSaved) this.#onUnsaved()
    return kept ?? made
  }

  close(): void {
    for (const pack of this.#open.values()) pack.save()
    this.#open.clear()
    clearInterval(this.#timer)
    this.#timer = undefined
  }

  #closeIfAtRest(): void {
    if (!this.#isBusy) this.close()
    this.#isBusy = false
  }

  #packOfFolder(key: string): Pack {
    const folder = key.slice(0, key.lastIndexOf('/') + 1)
    let pack = this.#open.get(folder)
    if (!pack) {
      pack = this.#packAt(installedPackageOf(folder)?.folder ?? folder)
      this.#open.set(folder, pack)
    }
    return pack
  }

  #packAt(place: string): Pack {
    const pack = this.#open.get(place) ?? new Pack(this.#store, `${this.#build} ${place}`)
    this.#open.set(place, pack)
    return pack
  }
}
