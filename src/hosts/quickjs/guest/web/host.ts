// The way to the functions in globals/web. None of them keeps anything for the guest.
import { bytesToText } from '../../values.ts'
import type { Core } from '../parts.ts'

/** Reads what `toParcel` in globals/web/parcel.ts has written. Each run of bytes becomes an ArrayBuffer. */
function fromParcel<T>(parcel: ArrayBuffer): T {
  const start = 4 + new DataView(parcel).getUint32(0)
  return JSON.parse(bytesToText(new Uint8Array(parcel, 4, start - 4)), (_, value) =>
    value?.$bytes ? parcel.slice(start + value.$bytes[0], start + value.$bytes[1]) : value,
  )
}

export function connect({ ask, outcomeOf, use }: Core) {
  /** Of the host's errors, only a DOMException has a number for a code. */
  function rethrow(error: Error & { code?: unknown }): never {
    throw typeof error.code === 'number' ? new (use('exception').DOMException)(error.message, error.name) : error
  }

  return {
    call: <T>(name: string, ...args: unknown[]): T => ask('web', name, args),
    /** The result of a call that gave a number because it takes time. */
    resultOf: <T>(call: number): Promise<T> => outcomeOf<ArrayBuffer>(call).then(fromParcel<T>, rethrow),
  }
}
