import type { Readable, ReadableOptions } from 'node:stream'

const Stream = require('readable-stream/lib/stream.js') as typeof import('node:stream')

// The package has these two, but not what they call.
Object.assign(Stream.Readable, {
  fromWeb: (stream: AsyncIterable<unknown>, options?: ReadableOptions): Readable =>
    Stream.Readable.from(stream, { objectMode: false, ...options }),
  toWeb: (stream: Readable): ReadableStream => Reflect.get(ReadableStream, 'from').call(ReadableStream, stream),
})

export default Stream
