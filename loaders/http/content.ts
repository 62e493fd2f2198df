import { MIMEType } from 'node:util'
import { type Attributes, type LoaderResult, types } from '../../src/loader/index.ts'
import type { Reply } from './network.ts'

/** A reply's type and body, as its Content-Type describes them. */
export function contentOf({ headers, body }: Reply, attributes: Attributes): Pick<LoaderResult, 'type' | 'body'> {
  const mime = parseType(headers['content-type'] ?? '')
  const type = mime ? moduleType(mime.essence) : types.unknown
  const charset = mime?.params.get('charset')
  if (!charset || /^utf-?8$/i.test(charset)) return { type, body: () => body }
  // A body function would stand for both forms of the key.
  return { type, body: attributes.type === 'bytes' ? body : () => new TextDecoder(charset).decode(body) }
}

function parseType(header: string): MIMEType | undefined {
  try {
    return new MIMEType(header)
  } catch {
    // The module can still be imported as text or bytes.
    return undefined
  }
}

function moduleType(essence: string): string {
  // Node would open it as native code.
  if (essence === types.addon) return types.unknown
  return essence.endsWith('+json') ? types.json : essence
}
