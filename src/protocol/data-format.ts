// `data` travels as a tree of values that msgpackr carries exactly. Anything else is tagged here or refused,
// because msgpackr alone silently changes -0, `__proto__` keys, lone surrogates, URLs, functions and more.

export type Tree = null | boolean | number | string | Uint8Array | Tree[]

/** `null` stands for `undefined`, so that the common case costs one byte. */
export type EncodedData = [Tree] | null

/** Recordings hold these numbers, so a new tag goes at the end. */
export enum Tag {
  Undefined,
  NegativeZero,
  BigInt,
  Utf16,
  Reference,
  Array,
  Object,
  BareObject,
  Map,
  Set,
  Date,
  RegExp,
  Url,
  Binary,
  Error,
}

/** Whether text survives UTF-8: lone surrogates do not, and decoders drop a leading byte order mark. */
export const survivesUtf8 = (text: string): boolean => text.isWellFormed() && text.charCodeAt(0) !== 0xfeff
export const toUtf16 = (text: string): Uint8Array => Buffer.from(text, 'utf16le')
export const fromUtf16 = (bytes: Uint8Array): string => Buffer.from(bytes).toString('utf16le')

/** Not enumerable on an error, and yet what matters most. */
export const errorFields = ['name', 'message', 'stack', 'code', 'cause', 'errors']

/** A view of the bytes of a buffer or of another view. */
export function bytesOf(value: ArrayBuffer | ArrayBufferView): Uint8Array {
  return ArrayBuffer.isView(value)
    ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
    : new Uint8Array(value)
}

export const copyBytes = (value: object): Uint8Array<ArrayBuffer> => bytesOf(value as ArrayBuffer).slice()
