import { fingerprint } from '../system/hash.ts'
import { decodeData, type EncodedData, encodeData } from './data.ts'
import { invalid, LoaderError, quote } from './errors.ts'
import { Flag, Kind, type ReadFrame, type ResolveFrame } from './frames.ts'
import { limits } from './limits.ts'
import type { Attributes, ModuleRequest, Platform, RequestKind } from './messages.ts'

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
  /** See `Flag.Relayed`. */
  readonly isRelayed?: boolean
}

export const noAttributes: Attributes = Object.freeze({})

/** Checks a request from a host or, with the call that it is serving, from a loader. */
export function toCall(request: ModuleRequest, serving?: Call): Call {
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
    data: encodeData(request.data),
    origin: serving ? serving.origin : 0,
    route: serving ? serving.route : 0,
  }
}

export function checkLength(name: string, text: string): void {
  if (text.length <= limits.specifierLength) return
  const limit = text.startsWith('data:') ? limits.bodySize : limits.specifierLength
  if (text.length <= limit) return
  const message = `The ${name} ${quote(text)} has ${text.length} characters, and the limit is ${limit}`
  throw new LoaderError(message, { code: 'ERR_LIMIT_EXCEEDED' })
}

/** Sorted, so that their order makes no second edge. */
function toAttributes(attributes: Attributes): Attributes {
  if (typeof attributes !== 'object' || attributes === null) throw invalid('attributes', 'an object', attributes)
  const entries = Object.entries(attributes).sort(([a], [b]) => (a < b ? -1 : 1))
  for (const [name, value] of entries) {
    if (typeof value !== 'string') throw invalid(`attributes.${name}`, 'a string', value)
  }
  return entries.length === 0 ? noAttributes : Object.freeze(Object.fromEntries(entries))
}

/** Names a request among those of the same referrer. Nearly always it is the specifier, which costs nothing. */
export function edgeOf({ specifier, kind, attributes, platform }: Call): string {
  const isPlain = kind === 'import' && platform === 'sandbox' && attributes === noAttributes
  if (isPlain && specifier.charCodeAt(0) !== 0) return specifier
  return `\0${kind[0]}${platform[0]}${attributes === noAttributes ? '' : JSON.stringify(attributes)} ${specifier}`
}

let lastReferrer: string | null = null
let lastReferrerHash = 0

/** Tells the requests in flight apart, and is the same for a prefetch and the request that it anticipates. */
export function originOf({ referrer, specifier, kind }: Call): number {
  if (referrer !== lastReferrer) {
    lastReferrer = referrer
    lastReferrerHash = referrer === null ? 0 : fingerprint(referrer)
  }
  return fingerprint(specifier, kind === 'import' ? lastReferrerHash : ~lastReferrerHash)
}

/** The request that `edgeOf` named, without its data. */
export function callFromEdge(referrer: string | null, edge: string): Call {
  const [, kind, platform, attributes, specifier = edge] =
    /^\0(.)(.)(\{(?:"(?:\\.|[^"\\])*"|[:,])*\})? (.*)$/s.exec(edge) ?? []
  return toCall({
    referrer,
    specifier,
    kind: kind === 'r' ? 'require' : 'import',
    platform: platform === 'n' ? 'node' : 'sandbox',
    attributes: attributes && JSON.parse(attributes),
  })
}

/** A file's content, asked for as text or bytes, is kept apart from the module that is compiled from it. */
export const formOf = (resultFlags: number): string | null => (resultFlags & Flag.Content ? 'content' : null)

export function resolveFrame(id: number, call: Call, flags: number, consumed: number): ResolveFrame {
  return [
    Kind.Resolve,
    id,
    flags |
      (call.kind === 'require' ? Flag.Require : 0) |
      (call.platform === 'node' ? Flag.Node : 0) |
      (call.route * Flag.Route),
    call.referrer,
    call.specifier,
    call.attributes === noAttributes ? null : encodeData(call.attributes),
    call.data,
    call.origin,
    consumed,
  ]
}

export function readFrame(id: number, call: Call, flags: number, key: string, type: string): ReadFrame {
  return [Kind.Read, ...resolveFrame(id, call, flags, 0).slice(1, -1), key, type] as ReadFrame
}

export function callOf(frame: ResolveFrame | ReadFrame): Call {
  const call: Call = {
    referrer: frame[3],
    specifier: frame[4],
    kind: frame[2] & Flag.Require ? 'require' : 'import',
    attributes: frame[5] === null ? noAttributes : Object.freeze(decodeData(frame[5]) as Attributes),
    platform: frame[2] & Flag.Node ? 'node' : 'sandbox',
    data: frame[6],
    origin: frame[7],
    route: (frame[2] / Flag.Route) | 0,
    isRelayed: (frame[2] & Flag.Relayed) !== 0,
  }
  call.origin ||= originOf(call)
  return call
}
