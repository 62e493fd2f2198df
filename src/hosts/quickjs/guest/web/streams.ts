import * as library from 'web-streams-polyfill'
import { type Core, checkBinary } from '../parts.ts'
import { defineGetters, expose } from './interfaces.ts'

const { ReadableStream, TransformStream } = library

function streamOf(bytes: Uint8Array): library.ReadableStream {
  return new ReadableStream({
    type: 'bytes',
    pull(controller) {
      if (bytes.length > 0) controller.enqueue(bytes.slice())
      controller.close()
      controller.byobRequest?.respond(0)
    },
  })
}

class Transform {
  readonly #stream: library.TransformStream

  constructor(transformer: library.Transformer) {
    this.#stream = new TransformStream(transformer)
  }

  static {
    defineGetters(Transform, 'readable writable', (transform, name) => transform.#stream[name])
  }
}

export function create({ use }: Core): object {
  class TextEncoderStream extends Transform {
    constructor() {
      const encoder = new (use('encoding').TextEncoder)()
      /** The first half of a surrogate pair, which the next chunk may complete. */
      let unfinished = ''
      super({
        transform(chunk, controller) {
          const text = `${unfinished}${chunk}`
          unfinished = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : ''
          const whole = text.slice(0, text.length - unfinished.length)
          if (whole) controller.enqueue(encoder.encode(whole))
        },
        flush: (controller) => void (unfinished && controller.enqueue(encoder.encode(unfinished))),
      })
    }

    get encoding(): string {
      return 'utf-8'
    }
  }

  class TextDecoderStream extends Transform {
    readonly #decoder: TextDecoder

    constructor(label?: string, options?: TextDecoderOptions) {
      const decoder = new (use('encoding').TextDecoder)(label, options)
      const send = (controller: library.TransformStreamDefaultController<string>, text: string): void =>
        void (text && controller.enqueue(text))
      super({
        transform: (chunk, controller) => send(controller, decoder.decode(checkBinary(chunk), { stream: true })),
        flush: (controller) => send(controller, decoder.decode()),
      })
      this.#decoder = decoder
    }

    static {
      defineGetters(TextDecoderStream, 'encoding fatal ignoreBOM', (stream, name) => stream.#decoder[name])
    }
  }

  const shown = { ReadableStream: 'locked', WritableStream: 'locked', TransformStream: 'readable writable' }
  return { ...expose({ ...library, TextEncoderStream, TextDecoderStream }, shown), Transform, streamOf }
}
