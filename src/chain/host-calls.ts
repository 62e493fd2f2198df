import type { HostFunctions } from '../loader/types.ts'
import type { EncodedData } from '../protocol/data-format.ts'
import { decodeData } from '../protocol/decode-data.ts'
import { encodeData } from '../protocol/encode-data.ts'
import { Kind } from '../protocol/frames.ts'
import type { Send } from './link-client.ts'
import type { Replies } from './replies.ts'

/** The `host` that loaders get: each of the host's functions, called over the bus. */
export function hostFunctions(names: readonly string[], send: Send, replies: Replies<EncodedData>): HostFunctions {
  const call = async (name: string, args: unknown[]): Promise<unknown> => {
    const encoded = encodeData(args, `host.${name}: arguments`)
    return decodeData(await replies.expect((id) => send([Kind.HostCall, id, name, encoded])))
  }
  return Object.freeze(Object.fromEntries(names.map((name) => [name, (...args: unknown[]) => call(name, args)])))
}
