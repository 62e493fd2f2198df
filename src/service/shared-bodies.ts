// The bodies that scopes share. One stays for as long as a scope holds it, and after that only while there is room.
import { type Edge, type ModuleMap, User } from './module-map.ts'
import type { Requests } from './requests.ts'

/** Bytes that are kept for later scopes when none that is open uses them. */
const usualIdleBytes = 64 * 1024 * 1024
/** What a module costs beside its text and bytes, on both sides of the bus. */
export const moduleWeight = 1024

const textWeightOf = ({ key, referrer, name, bodyBasis }: Edge): number =>
  moduleWeight + key.length + (referrer?.length ?? 0) + name.length + bodyBasis.length

/** Small bodies share a buffer, and one of them keeps all of it alive. */
const buffersOf = ({ body, compiled }: Edge): ArrayBufferLike[] =>
  [body, compiled].flatMap((bytes) => bytes?.buffer ?? [])

/** Changes a count, and returns the new one. */
function count<Key>(counts: Map<Key, number>, key: Key, change: number): number {
  const total = (counts.get(key) ?? 0) + change
  if (total > 0) counts.set(key, total)
  else counts.delete(key)
  return total
}

export class SharedBodies {
  readonly #map: ModuleMap
  readonly #requests: Requests
  readonly #holders = new Map<Edge, number>()
  /** With the buffers that each was counted for, since it may get bytecode later. The least recently used comes first. */
  readonly #idle = new Map<Edge, readonly ArrayBufferLike[]>()
  readonly #idleBuffers = new Map<ArrayBufferLike, number>()
  readonly #maxIdleBytes: number
  #idleBytes = 0

  constructor(map: ModuleMap, requests: Requests, maxIdleBytes = usualIdleBytes) {
    this.#maxIdleBytes = maxIdleBytes
    this.#map = map
    this.#requests = requests
    map.onRefused = (key) => requests.threads?.send(map.releaseFrame('', [key]))
  }

  hold(module: Edge): void {
    count(this.#holders, module, 1)
    this.#removeIdle(module)
  }

  /** Lets go of what a scope has `held`, and of the `others` that it caused to be loaded, here and in the chain. */
  release(scope: string, held: Iterable<Edge>, others: readonly Edge[]): void {
    const unwanted: Edge[] = []
    for (const module of held) {
      if (count(this.#holders, module, -1) > 0 || module.isDropped) continue
      // Such a key is the guest's own text, which no other is likely to ask for.
      if (module.key.startsWith('data:') || (module.body?.length ?? 0) > this.#maxIdleBytes / 2) unwanted.push(module)
      else this.#addIdle(module)
    }
    for (const module of this.#idle.keys()) {
      if (this.#idleBytes <= this.#maxIdleBytes) break
      this.#removeIdle(module)
      unwanted.push(module)
    }
    const isWanted = (module: Edge): boolean =>
      module.isDropped || (module.usedBy & User.Service) !== 0 || this.#holders.has(module) || this.#idle.has(module)
    const dropped = [...new Set([...unwanted, ...others])].filter((module) => !isWanted(module))
    for (const module of dropped) this.#map.drop(module)
    const keys = dropped.map(({ key }) => key)
    if (scope || keys.length > 0) this.#requests.threads?.send(this.#map.releaseFrame(scope, keys))
  }

  #addIdle(module: Edge): void {
    const buffers = buffersOf(module)
    this.#idle.set(module, buffers)
    this.#idleBytes += textWeightOf(module)
    for (const buffer of buffers) if (count(this.#idleBuffers, buffer, 1) === 1) this.#idleBytes += buffer.byteLength
  }

  #removeIdle(module: Edge): void {
    const buffers = this.#idle.get(module)
    if (!buffers) return
    this.#idle.delete(module)
    this.#idleBytes -= textWeightOf(module)
    for (const buffer of buffers) if (count(this.#idleBuffers, buffer, -1) === 0) this.#idleBytes -= buffer.byteLength
  }
}
