import { BroadcastChannel, type MessagePort, receiveMessageOnPort } from 'node:worker_threads'

/** Lets each of two threads, which have nothing in common but a name, tell whether the other has ended. */
export class Lifeline {
  readonly #channel: BroadcastChannel
  readonly #port: MessagePort

  constructor(name: string) {
    this.#channel = openChannel(name)
    // The channel drops what its port's `postMessage` returns: whether anybody else has the channel open.
    const fields = Object.getOwnPropertySymbols(this.#channel).map((symbol) => Reflect.get(this.#channel, symbol))
    this.#port = fields.find((field) => typeof field?.postMessage === 'function') ?? this.#channel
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
