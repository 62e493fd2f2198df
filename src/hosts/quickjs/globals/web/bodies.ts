// The formats of bodies that Node already knows.

import { orNothing } from '../../../../system/or-nothing.ts'
import { Slots } from '../../../../system/slots.ts'
import { asBytes, asText, type Guest, type HostFunctions } from '../arguments.ts'
import { toParcel } from './parcel.ts'

const { MIMEType } = process.getBuiltinModule('node:util')

/** The content is copied into a stream, out of it, into its entries, and into their JSON with escapes. */
const formByteWeight = 12
const formEntryWeight = 2048
const longestType = 8192
/** The strongest first. */
const integrityHashes = ['sha512', 'sha384', 'sha256']

async function entriesOf(type: string, bytes: Buffer): Promise<unknown[]> {
  const form = await new Response(bytes as BodyInit, { headers: { 'content-type': type } }).formData()
  return Promise.all(Array.from(form, toEntry))
}

const toEntry = async ([name, value]: [string, string | File]): Promise<unknown> => [
  name,
  typeof value === 'string' ? value : { name: value.name, type: value.type, content: await value.arrayBuffer() },
]

export function bodyFunctions({ budget, calls }: Guest): HostFunctions {
  const slot = new Slots(1)
  return {
    mediaType: (header) => orNothing(() => new MIMEType(asText(header).slice(0, longestType)).toString()) ?? '',

    parseForm(header, content) {
      const [type, text] = [asText(header).slice(0, longestType), asText(content)]
      budget.afford(formByteWeight * text.length, 'parse a form')
      budget.affordEach(text, /^\s*multipart/i.test(type) ? /\n--/g : /&/g, formEntryWeight, 'parse a form')
      return calls.work((signal) => slot.use(() => entriesOf(type, asBytes(text)), signal), toParcel)
    },

    /** As Subresource Integrity has it: only the strongest of the hashes named counts. */
    matchesIntegrity(metadata, content) {
      const items = asText(metadata).split(/\s+/, 64)
      const hash = integrityHashes.find((name) => items.some((item) => item.startsWith(`${name}-`)))
      if (!hash) return true
      const digest = process.getBuiltinModule('node:crypto').createHash(hash).update(asBytes(content)).digest()
      return items.some((item) => item.startsWith(`${hash}-`) && digest.equals(Buffer.from(item.slice(7), 'base64')))
    },
  }
}
