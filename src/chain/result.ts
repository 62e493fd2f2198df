// What passes between a stage and its loader: the body that it is given, and the checks on what it returns or throws.
import { types as is } from 'node:util'
import type { Basis } from '../files/basis.ts'
import { pathFrom } from '../files/paths.ts'
import type { Body, LoaderResult, SourceMapValue, Transformed } from '../loader/types.ts'
import { type Call, checkLength } from '../protocol/call.ts'
import { type EncodedData, encodeData } from '../protocol/data.ts'
import { describeRequest, describeValue, LoaderError, quote } from '../protocol/errors.ts'
import type { Content } from '../protocol/frames.ts'
import { limits } from '../protocol/limits.ts'
import { types } from '../protocol/messages.ts'
import { isShipped } from '../protocol/plan.ts'
import { type MapLayer, textOf } from '../protocol/source-text.ts'
import { bytesOf } from '../protocol/tagged.ts'
import type { LazyBody } from './body.ts'

/** What a loader's body came to. */
export interface Made {
  readonly content: Content
  readonly map?: SourceMapValue | undefined
  /** Absolute paths of the other files that the loader read by itself, absent ones too. */
  readonly files?: readonly string[] | undefined
  readonly basis?: Basis | undefined
  /** For a loader whose bodies are kept on disk. */
  readonly cache?: 'hit' | 'miss'
}

interface Reader {
  readonly origin: number
  read(body: LazyBody): Content | Promise<Content>
}

/** The `body` that `parent.resolve` hands to a loader. */
export class ParentBody implements Body {
  readonly #body: LazyBody
  readonly #reader: Reader

  constructor(body: LazyBody, reader: Reader) {
    this.#body = body
    this.#reader = reader
  }

  static passedOn(body: unknown): LazyBody | undefined {
    return body instanceof ParentBody ? body.#body : undefined
  }

  /** The content as its maker gave it, if `body` is one of these. */
  static contentOf(body: unknown): Content | Promise<Content> | undefined {
    return body instanceof ParentBody ? body.#reader.read(body.#body) : undefined
  }

  async text(): Promise<string> {
    return textOf(await this.#reader.read(this.#body))
  }

  /** A copy, as a Blob gives: the content is shared with every other request for its key. */
  async bytes(): Promise<Uint8Array> {
    const content = await this.#reader.read(this.#body)
    return typeof content === 'string' ? new TextEncoder().encode(content) : new Uint8Array(content)
  }

  sourceMaps(): Promise<MapLayer[]> {
    return this.#body.layers(this.#reader.origin)
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer as ArrayBuffer
  }
}

/** What a loader did wrong, as opposed to what it threw. */
export class InvalidResult extends LoaderError {
  constructor(problem: string, code = 'ERR_LOADER_INVALID_RESULT') {
    super(problem, { code })
  }
}

const knownTypes = new Set<unknown>(Object.values(types))
const aliases = new Map<string, string>([
  ['application/javascript', types.javascript],
  ['application/x-javascript', types.javascript],
  ['application/ecmascript', types.javascript],
  ['text/ecmascript', types.javascript],
  ['text/json', types.json],
  ['application/typescript', types.typescript],
])

export function checkKey(result: LoaderResult): string {
  if (typeof result !== 'object' || result === null) {
    const advice = 'Return { key, type, body }, or parent.resolve(request) to pass'
    throw new InvalidResult(`the result is ${describeValue(result)}. ${advice}`)
  }
  const { key } = result
  if (typeof key !== 'string' || key === '') {
    throw new InvalidResult(`key must be a string that is not empty, not ${describeValue(key)}`)
  }
  if (key.length > limits.specifierLength) blameResult(() => checkLength('key', key))
  return key
}

export function checkType({ type, body }: LoaderResult): string {
  if (knownTypes.has(type)) return type as string
  if (type === undefined && body === undefined) return types.javascript
  const essence =
    typeof type === 'string' && /^\s*([\w!#$&^.+-]+\/[\w!#$&^.+-]+)\s*(;|$)/.exec(type)?.[1]?.toLowerCase()
  if (!essence) throw new InvalidResult(`type must be a MIME type, such as text/javascript, not ${describeValue(type)}`)
  return aliases.get(essence) ?? essence
}

export function checkBasis({ basis = '' }: Pick<LoaderResult, 'basis'>): Basis {
  if (typeof basis === 'string') return basis
  throw new InvalidResult(`basis must come from context.disk, not ${describeValue(basis)}`)
}

export function checkData({ data }: LoaderResult): EncodedData {
  return data === undefined ? null : blameResult(() => encodeData(data))
}

/** The content of a string or of bytes. Anything else has to be read first, and gives `undefined`. */
export function contentOf(body: unknown): Content | undefined {
  if (typeof body === 'string') {
    if (body.length > limits.bodySize / 3) checkSize(Buffer.byteLength(body))
    return body
  }
  if (body instanceof Uint8Array && body.length <= limits.bodySize) return body
  if (!ArrayBuffer.isView(body) && !is.isArrayBuffer(body)) return undefined
  checkSize(body.byteLength)
  return bytesOf(body as ArrayBuffer)
}

export function checkReadable(body: unknown): void {
  if (typeof body === 'function' || body instanceof Blob || isTransformed(body)) return
  throw wrongBody('body must be', ', or a function that returns one', body)
}

const isTransformed = (body: unknown): body is Transformed =>
  typeof body === 'object' && body !== null && 'code' in body

/** Calls a body function, or reads a Blob. */
export async function readBody(body: unknown): Promise<Made> {
  const returned: unknown = typeof body === 'function' ? await body() : body
  const transformed = isTransformed(returned) ? returned : undefined
  const value = transformed ? transformed.code : returned
  const content = contentOf(value) ?? (await (ParentBody.contentOf(value) ?? readBlob(value)))
  return transformed
    ? { content, basis: checkBasis(transformed), map: checkMap(transformed.map), files: checkFiles(transformed.files) }
    : { content }
}

async function readBlob(value: unknown): Promise<Content> {
  if (!(value instanceof Blob)) throw wrongBody('the body function must return', '', value)
  checkSize(value.size)
  return new Uint8Array(await value.arrayBuffer())
}

function checkMap(map: Transformed['map']): Made['map'] {
  if (!map || ['string', 'object', 'function'].includes(typeof map)) return map || undefined
  throw new InvalidResult(
    `map must be a source map, its JSON, or a function that returns one, not ${describeValue(map)}`,
  )
}

function checkFiles(files: Transformed['files']): Made['files'] {
  if (files !== undefined && !Array.isArray(files)) {
    throw new InvalidResult(`files must be an array, not ${describeValue(files)}`)
  }
  return files?.map((file: unknown) => {
    if (typeof file === 'string' || /^file:/.test(String(file))) return pathFrom('.', String(file))
    throw new InvalidResult(`files must hold paths or file: URLs, not ${describeValue(file)}`)
  })
}

function wrongBody(subject: string, more: string, value: unknown): InvalidResult {
  return new InvalidResult(
    `${subject} a string, bytes, a Blob, the parent's body or { code, map, files }${more}, not ${describeValue(value)}`,
  )
}

function checkSize(size: number): void {
  if (size <= limits.bodySize) return
  throw new InvalidResult(`the body has ${size} bytes, and the limit is ${limits.bodySize}`, 'ERR_LIMIT_EXCEEDED')
}

function blameResult<T>(check: () => T): T {
  try {
    return check()
  } catch (error) {
    if (!(error instanceof LoaderError)) throw error
    throw new InvalidResult(error.message, error.code === 'ERR_LIMIT_EXCEEDED' ? error.code : undefined)
  }
}

/** Turns whatever a loader threw into a LoaderError that names it. An error from its parent passes unchanged. */
export function toLoaderError(
  thrown: unknown,
  loader: string,
  call: Pick<Call, 'specifier' | 'referrer'>,
): LoaderError {
  // By name, since a loader has its own copy of the class, and may throw a failure that it kept.
  const known = thrown as LoaderError
  if (thrown instanceof Error && known.name === 'LoaderError' && known.loader !== undefined) return known
  const { specifier, referrer } = call
  const details = { code: 'ERR_LOADER_FAILED', specifier, referrer, loader }
  const request = describeRequest(call)

  if (thrown instanceof InvalidResult) {
    const message = `Loader ${quote(loader)} gave an invalid result for ${request}: ${thrown.message}`
    return new LoaderError(message, { ...details, code: thrown.code })
  }
  if (!(thrown instanceof Error || is.isNativeError(thrown))) {
    const message = `Loader ${quote(loader)} threw ${describeValue(thrown)} while resolving ${request}`
    return new LoaderError(message, { ...details, cause: thrown })
  }

  // A user's message stays as written, for callers that match on it.
  const own =
    String(thrown.message) || `Loader ${quote(loader)} threw an empty ${thrown.name} while resolving ${request}`
  const needsRequest = isShipped(loader) && !own.includes(specifier)
  const { code: ownCode } = thrown as { code?: unknown }
  const code = typeof ownCode === 'string' ? ownCode : details.code
  const error = new LoaderError(needsRequest ? `${own} (requested as ${request})` : own, {
    ...details,
    code,
    cause: thrown.cause,
  })
  for (const [name, field] of Object.entries(Object.getOwnPropertyDescriptors(thrown))) {
    const isExtra = field.enumerable ? !(name in error) : name === 'errors'
    if (isExtra) Object.defineProperty(error, name, field)
  }
  if (typeof thrown.stack === 'string')
    error.stack = thrown.stack
      .replace(/^.*/, (head) => (thrown.message ? head : `${head}: ${own}`))
      .replace(own, () => error.message)
  return error
}
