import { bytesOf } from '../../../protocol/tagged.ts'
import { bytesToText, textToBytes } from '../values.ts'
import { type Core, checkBinary, typeError } from './parts.ts'
import { checkCount, expose } from './web/interfaces.ts'

export function create({ ask, use }: Core): Record<string, unknown> {
  class TextEncoder {
    get encoding(): string {
      return 'utf-8'
    }

    encode(text: unknown = ''): Uint8Array {
      return new Uint8Array(ask<ArrayBuffer>('encode', `${text}`))
    }

    encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
      if (!(target instanceof Uint8Array)) throw typeError('The "dest" argument must be an instance of Uint8Array')
      // No more characters than bytes can fit; one more keeps a surrogate pair whole.
      const fitting = typeof text === 'string' ? text.slice(0, target.length + 1) : text
      const [read, packed] = ask<[number, string]>('encodeInto', fitting, target.length)
      textToBytes(packed, target)
      return { read, written: packed.length }
    }
  }

  class TextDecoder {
    readonly #encoding: string
    readonly #fatal: boolean
    readonly #ignoreBOM: boolean
    #unfinished = ''
    #hasStarted = false

    constructor(label: unknown = 'utf-8', options?: TextDecoderOptions | null) {
      this.#encoding = ask('encodingOf', `${label}`)
      this.#fatal = Boolean(options?.fatal)
      this.#ignoreBOM = Boolean(options?.ignoreBOM)
    }

    get encoding(): string {
      return this.#encoding
    }

    get fatal(): boolean {
      return this.#fatal
    }

    get ignoreBOM(): boolean {
      return this.#ignoreBOM
    }

    decode(input: unknown = new Uint8Array(), options?: TextDecodeOptions | null): string {
      const stream = Boolean(options?.stream)
      const bytes = this.#unfinished + bytesToText(bytesOf(checkBinary(input)))
      const hadStarted = this.#hasStarted
      this.#unfinished = ''
      this.#hasStarted = false
      const [text, unfinished] = ask<[string, number]>('decode', this.#encoding, this.#fatal, bytes, stream)
      this.#unfinished = bytes.slice(bytes.length - unfinished)
      this.#hasStarted = stream && (hadStarted || text !== '')
      const dropsMark = !hadStarted && !this.#ignoreBOM && this.#encoding.startsWith('utf-')
      return dropsMark && text[0] === '\uFEFF' ? text.slice(1) : text
    }
  }

  function convert(name: string, args: unknown[]): string {
    checkCount(args, 1)
    const text = `${args[0]}`
    try {
      return ask(name, text)
    } catch (error) {
      throw new (use('exception').DOMException)((error as Error).message, 'InvalidCharacterError')
    }
  }

  return {
    ...expose({ TextEncoder, TextDecoder }),
    atob: (...args: unknown[]): string => convert('atob', args),
    btoa: (...args: unknown[]): string => convert('btoa', args),
  }
}
