// The host's half of the globals of `run`. Node does the work, and the guest keeps the state.

import { Tag } from '../../../protocol/tagged.ts'
import { decodeAll } from '../../../system/decode.ts'
import type { Budget } from '../budget.ts'
import { asBytes, asCount, asList, asText, type Guest, type HostFunctions, oneOf } from './arguments.ts'
import { consoleFunctions } from './console.ts'
import { webPlatform } from './web/load.ts'

const { inspect } = process.getBuiltinModule('node:util')

/** `href`, `origin`, `host` and so on. */
const urlParts = Object.keys(URL.prototype).filter((name) => !/^(searchParams|toJSON|toString)$/.test(name))

const partsOf = (url: URL) => Object.fromEntries(urlParts.map((part) => [part, Reflect.get(url, part)]))

function urlFunctions({ guard }: Budget): HostFunctions {
  function guarded(tag: Tag, value: unknown): string {
    guard(tag, asText(value))
    return value as string
  }
  const asUrlText = (value: unknown): string => guarded(Tag.Url, value)
  const asQuery = (value: unknown): string => guarded(Tag.UrlSearchParams, value)
  function toQuery(pairs: unknown): URLSearchParams {
    const texts = asList(pairs).map((pair) => asList(pair).map(asText) as [string, string])
    asQuery(texts.join('&'))
    return new URLSearchParams(texts)
  }
  return {
    urlParts: () => urlParts,
    parseUrl: (input, base) => partsOf(new URL(asUrlText(input), base === null ? undefined : asUrlText(base))),
    changeUrl(href, part, value) {
      const url = new URL(asUrlText(href))
      if (part === 'host' || part === 'hostname') asUrlText(`//${asText(value)}`)
      if (urlParts.includes(asText(part))) Reflect.set(url, asText(part), asUrlText(value))
      return partsOf(url)
    },
    parseQuery: (query) => [...new URLSearchParams(asQuery(query))],
    formatQuery: (pairs) => toQuery(pairs).toString(),
    inspectUrl: (href, depth) => inspect(new URL(asUrlText(asQuery(href))), { depth: Number(depth) }),
    inspectQuery: (pairs, depth) => inspect(toQuery(pairs), { depth: Number(depth) }),
  }
}

/** No encoding has a character of more than four bytes. */
const mostUnfinishedBytes = 3

/** The guest drops the byte order mark, as only it knows where a stream starts. */
const decoderFor = (encoding: unknown, fatal = false) => new TextDecoder(asText(encoding), { fatal, ignoreBOM: true })

/** Gives the text, and how many bytes at the end the guest must send again. So the host keeps no decoder alive. */
function decodePart(encoding: unknown, fatal: boolean, bytes: Buffer): [text: string, unfinished: number] {
  // This encoding has modes, so a part cannot be decoded without all that came before.
  if (encoding === 'iso-2022-jp') return ['', bytes.length]
  const text = decoderFor(encoding, fatal).decode(bytes, { stream: true })
  for (let unfinished = 0; unfinished <= Math.min(mostUnfinishedBytes, bytes.length); unfinished++) {
    if (decodeAll(decoderFor(encoding), bytes.subarray(0, bytes.length - unfinished)) === text)
      return [text, unfinished]
  }
  return ['', bytes.length]
}

const encodingFunctions: HostFunctions = {
  encode: (text, encoding = 'utf8') => Buffer.from(asText(text), asText(encoding) as BufferEncoding),
  bytesAs: (bytes, encoding) => asBytes(bytes).toString(asText(encoding) as BufferEncoding),
  encodeInto(text, room) {
    const bytes = Buffer.alloc(Math.min(asCount(room), Buffer.byteLength(asText(text))))
    const { read, written } = new TextEncoder().encodeInto(asText(text), bytes)
    return [read, bytes.toString('latin1', 0, written)]
  },
  encodingOf: (label) => decoderFor(label).encoding,
  decode: (encoding, fatal, bytes, stream) =>
    stream
      ? decodePart(encoding, fatal === true, asBytes(bytes))
      : [decodeAll(decoderFor(encoding, fatal === true), asBytes(bytes)), 0],
  atob: (text) => atob(asText(text)),
  btoa: (text) => btoa(asText(text)),
}

/** What the parts in guest/ call. */
export function globalFunctions(guest: Guest): HostFunctions {
  let web: HostFunctions | undefined
  return {
    ...consoleFunctions(guest),
    ...encodingFunctions,
    ...urlFunctions(guest.budget),
    applicationRoot: () => guest.files?.root,
    web(name, args) {
      web ??= webPlatform().functionsFor(guest)
      return oneOf(web, name)(...asList(args))
    },
    process: () => ({ argv: guest.argv, env: { NODE_ENV: process.env.NODE_ENV ?? 'production', ...guest.env } }),
  }
}
