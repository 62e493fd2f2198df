import process from 'node:process'
import type { Readable, ReadableOptions } from 'node:stream'

const Stream = require('readable-stream/lib/stream.js') as typeof import('node:stream')

// The package has these two, but not what they call.
Object.assign(Stream.Readable, {
  fromWeb: (stream: AsyncIterable<unknown>, options?: ReadableOptions): Readable =>
    Stream.Readable.from(stream, { objectMode: false, ...options }),
  toWeb: (stream: Readable): ReadableStream => Reflect.get(ReadableStream, 'from').call(ReadableStream, stream),
})

// Now that there are streams, a program can pipe to its output. Each keeps its own `write`, which never waits.
for (const output of [process.stdout, process.stderr]) {
  const write = (chunk: Uint8Array, _: string, done: () => void) => output.write(chunk) && done()
  Object.setPrototypeOf(output, Stream.Writable.prototype)
  Reflect.apply(Stream.Writable, output, [{ write, autoDestroy: false }])
}

export default Stream
