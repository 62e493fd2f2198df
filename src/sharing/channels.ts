// How a host and a loader thread find and watch each other, when neither started the other.
import { BroadcastChannel, type MessagePort, receiveMessageOnPort, threadId } from 'node:worker_threads'
import type { BusEnd, Delivered } from '../protocol/plan.ts'
import type { LoaderThread } from '../service/threads.ts'
import { brokenReliance } from '../system/reliance.ts'

export interface ThreadAddress extends Pick<LoaderThread, 'bell' | 'status' | 'loaders'> {
  /** The BroadcastChannel on which the thread takes `Application`s. */
  lobby: string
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

/** Two copies of this package on one thread cannot share a counter. */
export const newChannelName = (): string => `loadline:${threadId}:${performance.now()}:${Math.random()}`

/** Lets each of two threads, which have nothing in common but a name, tell whether the other has ended. */
export class Lifeline {
  readonly #channel: BroadcastChannel
  readonly #port: MessagePort

  constructor(name: string) {
    this.#channel = openChannel(name)
    // The channel drops what its port's `postMessage` returns: whether anybody else has the channel open.
    const fields = Object.getOwnPropertySymbols(this.#channel).map((symbol) => Reflect.get(this.#channel, symbol))
    this.#port = fields.find((field) => typeof field?.postMessage === 'function')
    if (typeof (this.#port?.postMessage(null) as unknown) !== 'boolean') {
      throw brokenReliance('A BroadcastChannel no longer has a port that tells whether it has listeners')
    }
  }

  /** It needs no event loop at either end. */
  isHeld(): boolean {
    drain(this.#channel)
    return (this.#port.postMessage(null) as unknown) !== false
  }

  close(): void {
    this.#channel.close()
  }
}

/** A channel that does not keep its thread alive. */
export function openChannel(name: string): BroadcastChannel {
  const channel = new BroadcastChannel(name)
  channel.unref()
  return channel
}

/** Throws away the messages that a blocked thread would pile up. */
export function drain(channel: BroadcastChannel): void {
  while (receiveMessageOnPort(channel as unknown as MessagePort));
}
