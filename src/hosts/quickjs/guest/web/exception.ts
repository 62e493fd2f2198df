// Only one engine has a DOMException of its own.
import { defineField } from '../../../../protocol/tagged.ts'
import { cloneSymbol, defineConstants, expose } from './interfaces.ts'

/** In the order of their codes, from 1. Those that end in `!` have a constant, but no error has their code. */
const legacyNames = `IndexSize DomstringSize! HierarchyRequest WrongDocument InvalidCharacter NoDataAllowed!
  NoModificationAllowed NotFound NotSupported InuseAttribute InvalidState Syntax InvalidModification Namespace
  InvalidAccess Validation! TypeMismatch Security Network Abort UrlMismatch QuotaExceeded Timeout InvalidNodeType
  DataClone`.split(/\s+/)

const errorNames = legacyNames.map((name) => `${name.replace('Inuse', 'InUse').replace('Url', 'URL')}Error`)
const constantFor = (name: string): string => `${name.replace(/\B[A-Z]/g, '_$&').replace('!', '')}_ERR`.toUpperCase()

export function create(): object {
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
      return errorNames.indexOf(this.#name) + 1
    }

    [cloneSymbol](): DOMException {
      return new DOMException(this.#message, this.#name)
    }
  }

  defineConstants(DOMException, Object.fromEntries(legacyNames.map((name, at) => [constantFor(name), at + 1])))
  return expose({ DOMException })
}
