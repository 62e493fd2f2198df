import type { Core } from '../parts.ts'
import { checkCount, checkInternal, expose, internal, toSequence } from './interfaces.ts'

export function create({ use }: Core): object {
  const { EventTarget, MessageEvent, defineHandler, fire, watchListeners } = use('events')

  /** Both ends are in one guest, so an open port does not keep the program alive. */
  class MessagePort extends EventTarget {
    #other: MessagePort | undefined
    /** Undefined once the port has started. */
    #waiting: Event[] | undefined = []

    constructor(token?: unknown, other?: MessagePort) {
      super()
      checkInternal(token)
      this.#other = other
      if (other) other.#other = this
      // As in Node, any listener starts a port.
      watchListeners(this, (type) => type === 'message' && this.start())
    }

    postMessage(...args: [message: unknown, options?: Transferable[] | StructuredSerializeOptions]): void {
      checkCount(args, 1)
      const [message, options = []] = args
      const transfer = toSequence(Symbol.iterator in options ? options : (options.transfer ?? []))
      const ports = Object.freeze(transfer.filter((each) => each instanceof MessagePort))
      const data = use('clone').structuredClone(message, { transfer })
      if (this.#other) this.#other.#receive(new MessageEvent('message', { data, ports: ports as never }))
    }

    #receive(event: Event): void {
      if (this.#waiting) this.#waiting.push(event)
      else use('timers').setImmediate(() => fire(this, event))
    }

    start(): void {
      const waiting = this.#waiting ?? []
      this.#waiting = undefined
      for (const event of waiting) this.#receive(event)
    }

    close(): void {
      if (this.#other) this.#other.#other = undefined
      this.#other = undefined
    }
  }
  defineHandler(MessagePort, 'message')
  defineHandler(MessagePort, 'messageerror')

  class MessageChannel {
    readonly port1 = new MessagePort(internal)
    readonly port2 = new MessagePort(internal, this.port1)
  }

  return expose({ MessageChannel, MessagePort })
}
