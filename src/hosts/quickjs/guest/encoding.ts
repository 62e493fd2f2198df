import { bytesOf } from '../../../protocol/tagged.ts'
import { bytesToText, textToBytes } from '../values.ts'
import { type Core, checkBinary, typeError } from './parts.ts'
import { checkCount, defineGetters, expose } from './web/interfaces.ts'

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
    readonly #settings: { encoding: string; fatal: boolean; ignoreBOM: boolean }
    #unfinished = ''
    #hasStarted = false

    constructor(label: unknown = 'utf-8', options?: TextDecoderOptions | null) {
      const encoding = ask<string>('encodingOf', `${label}`)
      this.#settings = { encoding, fatal: Boolean(options?.fatal), ignoreBOM: Boolean(options?.ignoreBOM) }
    }

    static {
      defineGetters(TextDecoder, 'encoding fatal ignoreBOM', (decoder, name) => decoder.#settings[name])
    }

    decode(input: unknown = new Uint8Array(), options?: TextDecodeOptions | null): string {
      const { encoding, fatal, ignoreBOM } = this.#settings
      const stream = Boolean(options?.stream)
      const bytes = this.#unfinished + bytesToText(bytesOf(checkBinary(input)))
      const hadStarted = this.#hasStarted
      this.#unfinished = ''
      this.#hasStarted = false
      const [text, unfinished] = ask<[string, number]>('decode', encoding, fatal, bytes, stream)
      this.#unfinished = bytes.slice(bytes.length - unfinished)
      this.#hasStarted = stream && (hadStarted || text !== '')
      const dropsMark = !hadStarted && !ignoreBOM && encoding.startsWith('utf-')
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
