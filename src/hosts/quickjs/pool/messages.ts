// What a pool and its threads say to each other.
import type { MessagePort } from 'node:worker_threads'
import type { EncodedData } from '../../../protocol/data.ts'
import type { ResolvedModule } from '../../../protocol/messages.ts'
import type { SharedChain } from '../../../service/types.ts'
import type { Plan } from '../plan.ts'
import type { Arguments } from '../program.ts'
import { type Packed, pack, packThrown, unpack } from '../values.ts'

/** A thread's first message. comlink has `port`, and the first word on each call to the host goes by `replies`. */
export interface Greeting {
  port: MessagePort
  replies: MessagePort
  /** Counts the replies, for a thread that is blocked. */
  bell: Int32Array
}

/** What the first load was given, by request. */
export type Pins = Map<string, ResolvedModule>

export interface Setup {
  /** Without its options. */
  plan: Plan
  shared: SharedChain
  /** All but `fetch`, packed as a module's exports are. */
  options: Packed
  hasFetch: boolean
  pins: Pins | undefined
}

export type Copy = { value: Packed } | { thrown: Packed | undefined }

export const copyOfValue = (value: unknown): Copy => ({ value: pack(value, 'result') })
export const copyOfThrown = (thrown: unknown): Copy => ({ thrown: packThrown(thrown) })

export function fromCopy(copy: Copy): unknown {
  if ('value' in copy) return unpack(copy.value)
  throw copy.thrown ? unpack(copy.thrown) : new Error('The host threw a value that cannot be read')
}

/** Without `copy`, the function returned a promise. */
export interface Reply {
  id: number
  copy: Copy | undefined
}

export interface SentRequest {
  url: string
  method: string
  headers: [string, string][]
  redirect: Request['redirect']
  body: ArrayBuffer | null
}

export interface SentResponse {
  status: number
  statusText: string
  headers: [string, string][]
  body: ReadableStream | null
}

/** What comlink offers to a thread. */
export interface Owner {
  setup(): { setup: Setup } | { failure: EncodedData }
  pin(pins: Pins): void
  call(id: number, index: number, args: Packed): Promise<Copy | undefined> | undefined
  fetch(id: number, request: SentRequest): Promise<SentResponse | Copy>
  abortFetch(id: number): void
}

/** A task. Without one, a thread only says whether it has loaded the entry. */
export interface PoolCall {
  name: string
  args: Arguments
  timeLimit: number
  cancelled: Int32Array | undefined
}

/** piscina would lose an error's code. */
export type TaskResult = { json: string } | { failure: EncodedData }
