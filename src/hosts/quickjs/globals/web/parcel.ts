/** A value with ArrayBuffers in it, as one run of bytes: the length of its JSON, that JSON in Latin-1, and each buffer. */
export function toParcel(value: object): Uint8Array {
  const buffers: Uint8Array[] = []
  let end = 0
  const json = JSON.stringify(value, (_, part) => {
    if (!(part instanceof ArrayBuffer)) return part
    buffers.push(new Uint8Array(part))
    end += part.byteLength
    return { $bytes: [end - part.byteLength, end] }
  }).replace(/[\u0100-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
  const length = Buffer.alloc(4)
  length.writeUint32BE(json.length)
  return Buffer.concat([length, Buffer.from(json, 'latin1'), ...buffers])
}
