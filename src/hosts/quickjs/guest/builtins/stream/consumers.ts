import { Buffer } from 'node:buffer'

type Chunks = AsyncIterable<string | Uint8Array>

async function buffer(stream: Chunks): Promise<Buffer<ArrayBuffer>> {
  const chunks: Uint8Array[] = []
  for await (const chunk of stream) chunks.push(Buffer.from(chunk))
  return Buffer.concat(chunks)
}

const text = async (stream: Chunks): Promise<string> => new TextDecoder().decode(await buffer(stream))

export default {
  buffer,
  text,
  json: async (stream: Chunks): Promise<unknown> => JSON.parse(await text(stream)),
  arrayBuffer: async (stream: Chunks): Promise<ArrayBuffer> => (await buffer(stream)).buffer,
  blob: async (stream: Chunks): Promise<Blob> => new Blob([await buffer(stream)]),
}
