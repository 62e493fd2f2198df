// The engine's own serial format, which it reads and writes several times as fast as JSON. The host writes and reads
// only the kinds of value that arrive just as `pack` would have them. Any other is declined, and has to be packed.

export enum Code {
  Null = 1,
  Undefined,
  False,
  True,
  Integer,
  Float,
  String,
  Object,
  Array,
  View = 14,
  Buffer,
  Date = 18,
  Reference = 20,
  Map,
  Set,
}

export const version = 29
/** After the version comes a checksum. All ones stands for none, and for a buffer that cannot be resized. */
export const headLength = 5
export const none = 0xffffffff
export const stringAtom = 1
export const viewKinds =
  'Uint8Clamped Int8 Uint8 Int16 Uint16 Int32 Uint32 BigInt64 BigUint64 Float16 Float32 Float64'.split(' ')
export const deepest = 100
export const declined = Symbol('declined')

export function unlessDeclined<T>(action: () => T): T | undefined {
  try {
    return action()
  } catch (error) {
    if (error === declined) return undefined
    throw error
  }
}
