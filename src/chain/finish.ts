import type { Call } from '../protocol/call.ts'
import { describeRequest, LoaderError, quote } from '../protocol/errors.ts'
import { types, wantsContent } from '../protocol/messages.ts'
import type { Answer } from './link.ts'

/** Checks that what left the chain is a module of the kind that the importer asked for. */
export function checkFinished(call: Call, { key, type, source }: Answer): void {
  if (!source || wantsContent(call.attributes)) return
  if (type === types.unknown) {
    const advice = "Add a loader for it, or import it with { type: 'text' } or { type: 'bytes' }"
    const message = `No loader turned ${quote(key)} into a module (requested as ${describeRequest(call)}). ${advice}`
    throw new LoaderError(message, { code: 'ERR_UNKNOWN_FILE_EXTENSION' })
  }
  if (call.attributes.type === 'json' && type !== types.json) {
    const message = `${describeRequest(call)} was imported with { type: 'json' }, but ${quote(key)} is ${type}`
    throw new LoaderError(message, { code: 'ERR_IMPORT_ATTRIBUTE_TYPE_INCOMPATIBLE' })
  }
}
