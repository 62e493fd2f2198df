// Bytes with a head: the length of the head, the head as JSON, and the bytes.
const lengthSize = 4

/** The parts, in order. */
export function withJsonHead(head: object, bytes: Uint8Array): Uint8Array[] {
  const json = Buffer.from(JSON.stringify(head))
  const length = Buffer.alloc(lengthSize)
  length.writeUInt32LE(json.length)
  return [length, json, bytes]
}

/** The bytes are a view of `whole`. */
export function splitJsonHead<Head>(whole: Uint8Array): [head: Head, bytes: Buffer] {
  const buffer = Buffer.from(whole.buffer, whole.byteOffset, whole.length)
  const end = lengthSize + buffer.readUInt32LE()
  return [JSON.parse(buffer.toString('utf8', lengthSize, end)), buffer.subarray(end)]
}
