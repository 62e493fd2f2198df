import type { Call } from '../protocol/call.ts'
import type { EncodedData } from '../protocol/data.ts'
import { type Relay, type Relayed, relay } from '../service/relay.ts'
import { createLoaderService } from '../service/service.ts'
import type { LoaderService, ServiceOptions } from '../service/types.ts'
import type { Freshness } from './freshness.ts'

/** What the requests of one batch need of their answers. */
export interface Demand {
  readonly arrivedAt: number
  /** Nothing that was made before this time will do. */
  readonly notBefore: number
  readonly freshness: Freshness
}

/** What a request may leave behind in the loaders beside its text, roughly. */
const requestWeight = 512
/** Forgetting sets back every request in flight, so clients cannot have it done more often than this. */
const forgetMilliseconds = 50

/** A service whose bodies some requests share. All that it knows is from `#since` or later. */
export class Lane {
  /** Requests in flight. */
  users = 0
  /** Names the `data` of the requests that it is for. */
  owner = ''
  /** Bytes that it may have come to hold. */
  weight = 0
  readonly #service: LoaderService
  readonly #relay: Relay
  /** The keys that it has answered with, and whether with their bodies. */
  readonly #keys = new Map<string, boolean>()
  #since = Date.now()
  #forgetting: Promise<void> | undefined

  constructor(options: ServiceOptions) {
    this.#service = createLoaderService(options)
    this.#relay = Reflect.get(this.#service, relay)
  }

  /** Asks the chain, and again if the answer may rest on a file that has changed. */
  async resolve(call: Call, withBody: boolean, { arrivedAt, notBefore, freshness }: Demand): Promise<Relayed> {
    this.weight += requestWeight + 2 * (call.specifier.length + (call.referrer?.length ?? 0))
    if (this.#since < notBefore) await this.#forgetSoon()
    const since = this.#since
    const answer = await this.#ask(call, withBody)
    if (since > arrivedAt) return answer
    const modules = call.referrer === null ? [answer.key] : [answer.key, call.referrer]
    const names = modules.flatMap((key) => [key, ...this.sideFilesOf(key)])
    if (this.#since === since && names.every((name) => freshness.changedAt(name) < since)) return answer
    if (this.#since <= arrivedAt) await this.#forgetSoon()
    return this.#ask(call, withBody)
  }

  layers(call: Call, answer: Relayed): Promise<EncodedData> {
    return this.#relay.layers(call, answer)
  }

  sideFilesOf(key: string): string[] {
    return this.#relay.sideFilesOf(key)
  }

  /** Drops every body, and all that the loaders know of the disk. */
  forget(): void {
    this.#since = Date.now()
    this.#service.invalidate(...new Set([...this.#keys.keys(), ...this.#service.sources()]))
    this.#keys.clear()
  }

  close(): Promise<void> {
    return this.#service.close()
  }

  async #ask(call: Call, withBody: boolean): Promise<Relayed> {
    const answer = await this.#relay.resolve(call, withBody)
    if (!this.#keys.get(answer.key)) {
      this.#keys.set(answer.key, withBody)
      this.weight += answer.body?.length ?? 0
    }
    return answer
  }

  #forgetSoon(): Promise<void> {
    const pause = Math.min(Math.max(this.#since + forgetMilliseconds - Date.now(), 1), forgetMilliseconds)
    this.#forgetting ??= new Promise((resolve) => setTimeout(resolve, pause)).then(() => {
      this.#forgetting = undefined
      this.forget()
    })
    return this.#forgetting
  }
}
