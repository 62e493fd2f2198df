// Only one engine has a DOMException of its own.
import { defineField } from '../../../../protocol/tagged.ts'
import type { Core } from '../parts.ts'
import { cloneSymbol, defineConstants, expose } from './interfaces.ts'

export function create({ ask }: Core): object {
  class DOMException extends Error {
    readonly #message: string
    readonly #name: string

    constructor(message: unknown = '', options: string | { name?: string; cause?: unknown } = 'Error') {
      super()
      this.#message = `${message}`
      const hasOptions = typeof options === 'object' && options !== null
      this.#name = `${hasOptions ? options.name : options}`
      if (hasOptions && 'cause' in options) defineField(this, 'cause', options.cause)
    }

    override get name(): string {
      return this.#name
    }

    override get message(): string {
      return this.#message
    }

    get code(): number {
      return ask('web', 'exceptionCode', [this.#name])
    }

    [cloneSymbol](): DOMException {
      return new DOMException(this.#message, this.#name)
    }
  }

  defineConstants(DOMException, ask('web', 'exceptionConstants', []))
  return expose({ DOMException })
}
