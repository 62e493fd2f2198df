/** Given all at once, Node 20 and 22 take windows-1252 for Latin-1, which has no euro sign or curly quotes. */
export const decodeAll = (decoder: InstanceType<typeof TextDecoder>, bytes: Uint8Array): string =>
  decoder.decode(bytes, { stream: decoder.encoding === 'windows-1252' })
