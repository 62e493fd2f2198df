import type { Call } from '../protocol/call.ts'
import type { EncodedData } from '../protocol/data.ts'
import { Flag } from '../protocol/frames.ts'
import type { Edge, ModuleMap } from './module-map.ts'
import { Pending } from './pending.ts'
import type { Supervisor } from './supervision/supervisor.ts'
import type { Waiting } from './waiting.ts'

/** The key of a service's `Relay`, which is no part of the public interface. */
export const relay = Symbol.for('loadline.relay')

export interface Relayed {
  readonly key: string
  readonly type: string
  readonly data: EncodedData
  readonly hasBody: boolean
  readonly body: Uint8Array | undefined
}

/** Asks a service's chain on behalf of another chain. No answer is remembered or shared, and none is finished. */
export class Relay {
  readonly #map: ModuleMap
  readonly #supervisor: Supervisor
  readonly #waiting: Waiting
  readonly #timeout: number
  #serial = 0

  constructor(map: ModuleMap, supervisor: Supervisor, waiting: Waiting, timeout: number) {
    this.#map = map
    this.#supervisor = supervisor
    this.#waiting = waiting
    this.#timeout = timeout
  }

  async resolve(call: Call, withBody: boolean): Promise<Relayed> {
    let edge: Edge
    do edge = await this.#ask(call, withBody ? Flag.WithBody : 0)
    while (withBody && this.#map.lacksBody(edge))
    const { key, type, body } = this.#map.toResult(edge, withBody)
    return { key, type: withBody ? type : edge.type, body, data: edge.data, hasBody: (edge.flags & Flag.HasBody) !== 0 }
  }

  /** The source maps of a body that `resolve` has given. */
  async layers(call: Call, { key, type }: Relayed): Promise<EncodedData> {
    return (await this.#ask(call, Flag.Layers, { key, type } as Edge)).data
  }

  sideFilesOf(key: string): string[] {
    return this.#map.sideFilesOf(key)
  }

  #ask(call: Call, wants: number, known?: Edge): Promise<Edge> {
    const pending = new Pending(call, `\0relay ${this.#serial++}`, wants | Flag.Relayed, this.#timeout, known)
    this.#supervisor.pump()
    this.#supervisor.submit(pending)
    return this.#waiting.await(pending, undefined)
  }
}
