// A checked request: its identity, and its form as a frame.
import { fingerprint } from '../system/name-table.ts'
import { decodeData, type EncodedData, encodeData } from './data.ts'
import { invalid, LoaderError, quote } from './errors.ts'
import { Flag, Kind, type ReadFrame, type ResolveFrame } from './frames.ts'
import { limits } from './limits.ts'
import type { Attributes, ModuleRequest, Platform, RequestKind, RequestScope } from './messages.ts'

/** A request that has been checked, on its way through a chain. */
export interface Call {
  readonly referrer: string | null
  readonly specifier: string
  readonly kind: RequestKind
  readonly attributes: Attributes
  readonly platform: Platform
  readonly data: EncodedData
  /**
   * `originOf` the request that the host or prefetch made. Supervision follows it through loaders that rewrite the
   * request. The host, which needs it only after a fault, leaves it 0.
   */
  origin: number
  /** Which entry of which package a shared loader is serving as, or 0. Each has its own parent and bodies. */
  readonly route: number
  /** The JSON of the `RequestScope` that it is for, or empty for a request of the service itself. */
  readonly scope: string
  /** Whether the program may have run, and written files, since the chain last looked at the disk. */
  looksAfresh: boolean
}

let lastScope: { text: string; scope: RequestScope } | undefined

/** What a call's `scope` says, if it is not empty. */
export function scopeOf(text: string): RequestScope {
  if (lastScope?.text !== text) {
    const { id, name, root, memoryLimit } = JSON.parse(text)
    lastScope = { text, scope: Object.freeze({ id, name, root, memoryLimit }) }
  }
  return lastScope.scope
}

export const noAttributes: Attributes = Object.freeze({})

/** Checks a request from a host or, with the call that it is serving, from a loader. */
export function toCall(request: ModuleRequest, serving?: Call, scope = serving?.scope ?? ''): Call {
  if (typeof request !== 'object' || request === null) throw invalid('A request', 'an object', request)
  const { specifier, referrer = null, kind = 'import', attributes } = request
  if (typeof specifier !== 'string') throw invalid('specifier', 'a string', specifier)
  if (referrer !== null && typeof referrer !== 'string') throw invalid('referrer', 'a string or null', referrer)
  if (kind !== 'import' && kind !== 'require') throw invalid('kind', "'import' or 'require'", kind)
  const platform = (serving ?? request).platform ?? 'sandbox'
  if (platform !== 'sandbox' && platform !== 'node') throw invalid('platform', "'sandbox' or 'node'", platform)
  checkLength('specifier', specifier)
  if (referrer !== null) checkLength('referrer', referrer)
  return {
    referrer,
    specifier,
    kind,
    attributes: attributes === undefined || attributes === noAttributes ? noAttributes : toAttributes(attributes),
    platform,
    data: request.data === undefined ? null : encodeData(request.data),
    origin: serving ? serving.origin : 0,
    route: serving ? serving.route : 0,
    scope,
    looksAfresh: serving ? serving.looksAfresh : false,
  }
}

/** Node's URL parser ends the process if what it has escaped is too long for a string. */
const mostBytesToEscape = 2 ** 27

export function checkLength(name: string, text: string): void {
  if (text.length <= limits.hostLength) return
  checkHost(text)
  const isData = text.startsWith('data:')
  const limit = isData ? limits.bodySize : limits.specifierLength
  if (text.length > limit)
    throw tooLong(`The ${name} ${quote(text)} has ${text.length} characters, and the limit is ${limit}`)
  if (isData && Buffer.byteLength(text) > mostBytesToEscape && /[^!#-;=?-_a-~]/.test(text)) {
    throw tooLong(`The ${name} ${quote(text)} has over ${mostBytesToEscape} bytes, and so must be escaped or in base64`)
  }
}

/** URL parsers pass over tabs and line breaks wherever they stand. */
const gap = '[\\t\\n\\r]*'
const schemes = ['http', 'https', 'ws', 'wss', 'ftp', 'file'].map((scheme) => [...`${scheme}:`].join(gap)).join('|')
const hostInUrl = new RegExp(String.raw`^[\0- ]*(?:${schemes}|[/\\]${gap}[/\\])[/\\\t\n\r]*([^/\\?#]*)`, 'i')

/** To be called before a URL is parsed, which nothing can interrupt. */
export function checkHost(url: string): void {
  if (url.length <= limits.hostLength || Number(hostInUrl.exec(url)?.[1]?.length ?? 0) <= limits.hostLength) return
  throw tooLong(`The host of ${quote(url)} is over the limit of ${limits.hostLength} characters`)
}

const tooLong = (message: string): LoaderError => new LoaderError(message, { code: 'ERR_LIMIT_EXCEEDED' })

/** Sorted, so that their order makes no second edge. */
function toAttributes(attributes: Attributes): Attributes {
  if (typeof attributes !== 'object' || attributes === null) throw invalid('attributes', 'an object', attributes)
  if (Object.keys(attributes).length === 0) return noAttributes
  const entries = Object.entries(attributes).sort(([a], [b]) => (a < b ? -1 : 1))
  for (const [name, value] of entries) {
    if (typeof value !== 'string') throw invalid(`attributes.${name}`, 'a string', value)
  }
  return Object.freeze(Object.fromEntries(entries))
}

/** Names a request among those of the same referrer. Nearly always it is the specifier, which costs nothing. */
export function edgeOf(call: Call): string {
  // It is wanted several times in a row, and the same string is found faster than an equal one.
  if (call !== lastCall) lastEdge = newEdgeName(call)
  lastCall = call
  return lastEdge
}

let lastCall: Call | undefined
let lastEdge = ''

function newEdgeName({ specifier, kind, attributes, platform }: Call): string {
  const isPlain = kind === 'import' && platform === 'sandbox' && attributes === noAttributes
  if (isPlain && specifier.charCodeAt(0) !== 0) return specifier
  return `\0${kind[0]}${platform[0]}${attributes === noAttributes ? '' : JSON.stringify(attributes)}\0${specifier}`
}

/** The request that `edgeOf` named, without its data. */
export function callFromEdge(referrer: string | null, edge: string, scope = ''): Call {
  if (edge[0] !== '\0') return toCall({ referrer, specifier: edge }, undefined, scope)
  const end = edge.indexOf('\0', 1)
  const request: ModuleRequest = {
    referrer,
    specifier: edge.slice(end + 1),
    kind: edge[1] === 'r' ? 'require' : 'import',
    platform: edge[2] === 'n' ? 'node' : 'sandbox',
    attributes: JSON.parse(edge.slice(3, end) || '{}'),
  }
  return toCall(request, undefined, scope)
}

/** The same for two requests exactly if they must have the same answer. */
export const identityOf = (call: Call): string =>
  `${call.scope}${call.referrer?.length} ${call.referrer}${edgeOf(call)}`

let lastReferrer: string | null = null
let lastReferrerHash = 0

/** A request's identity in one word. It is the same for a prefetch and the request that it anticipates. */
export function originOf(call: Call): number {
  if (call.referrer !== lastReferrer) {
    lastReferrer = call.referrer
    lastReferrerHash = lastReferrer === null ? 0 : fingerprint(lastReferrer)
  }
  return fingerprint(edgeOf(call), lastReferrerHash)
}

/** A file's content, asked for as text or bytes, is kept apart from the module that is compiled from it. */
export const formOf = (resultFlags: number): string | null => (resultFlags & Flag.Content ? 'content' : null)

/** An earlier result, whose body or source maps are wanted. */
export interface Known {
  readonly key: string
  readonly type: string
  /** For source maps: of the body that they must fit. */
  readonly digest?: string
}

/** A call, with what its asker wants done. */
export interface Ask {
  readonly id: number
  readonly flags: number
  readonly call: Call
  readonly known: Known | undefined
}

export function frameOf({ id, flags: wanted, call, known }: Ask, consumed = 0): ResolveFrame | ReadFrame {
  const { referrer, specifier, data, origin, scope } = call
  const flags =
    wanted |
    (call.kind === 'require' ? Flag.Require : 0) |
    (call.platform === 'node' ? Flag.Node : 0) |
    (call.looksAfresh ? Flag.Afresh : 0) |
    (call.route * Flag.Route)
  const attributes = call.attributes === noAttributes ? null : encodeData(call.attributes)
  return known
    ? [
        Kind.Read,
        id,
        flags,
        referrer,
        specifier,
        attributes,
        data,
        origin,
        scope,
        known.key,
        known.type,
        known.digest ?? '',
      ]
    : [Kind.Resolve, id, flags, referrer, specifier, attributes, data, origin, scope, consumed]
}

export function askOf(frame: ResolveFrame | ReadFrame): Ask {
  const flags = frame[2]
  const call: Call = {
    referrer: frame[3],
    specifier: frame[4],
    kind: flags & Flag.Require ? 'require' : 'import',
    attributes: frame[5] === null ? noAttributes : Object.freeze(decodeData(frame[5]) as Attributes),
    platform: flags & Flag.Node ? 'node' : 'sandbox',
    data: frame[6],
    origin: frame[7],
    route: (flags / Flag.Route) | 0,
    scope: frame[8],
    looksAfresh: (flags & Flag.Afresh) !== 0,
  }
  call.origin ||= originOf(call)
  const known = frame[0] === Kind.Read ? { key: frame[9], type: frame[10], digest: frame[11] } : undefined
  return { id: frame[1], flags, call, known }
}
