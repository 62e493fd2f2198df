// How a host thread finds and joins a chain that another thread started.
import { threadId } from 'node:worker_threads'
import type { BusEnd, Delivered } from './plan.ts'

export interface ThreadAddress {
  /** The BroadcastChannel on which the thread takes `Application`s. */
  lobby: string
  bell: SharedArrayBuffer
  status: SharedArrayBuffer
  loaders: string[]
}

/** Leads to one set of threads. Those that replace them have another address. */
export interface ChainAddress {
  threads: ThreadAddress[]
  ownerBell: SharedArrayBuffer
  /** One word, set by the first host that gives these threads up. */
  abandoned: Int32Array
}

export enum Seat {
  Wanted,
  Taken,
  Left,
}

export interface Application {
  bus: BusEnd
  /** A `Seat` for each thread of the chain. */
  seats: Int32Array
  /** Which of them is this thread's. */
  index: number
  lifeline: string
  delivered: Delivered
}

export const newWords = (count: number): Int32Array =>
  new Int32Array(new SharedArrayBuffer(count * Int32Array.BYTES_PER_ELEMENT))

/** Two copies of this package on one thread cannot share a counter. */
export const newChannelName = (): string => `loadline:${threadId}:${performance.now()}:${Math.random()}`
