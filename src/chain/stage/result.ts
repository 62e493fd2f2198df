// Checks what a loader returned. The stage adds the loader's name and the request to what is thrown here.
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { types as is } from 'node:util'
import type { LoaderResult, Transformed } from '../../loader/types.ts'
import { checkLength } from '../../protocol/call.ts'
import { bytesOf, type EncodedData, encodeData } from '../../protocol/data.ts'
import { describeValue, LoaderError } from '../../protocol/errors.ts'
import { limits } from '../../protocol/limits.ts'
import { types } from '../../protocol/messages.ts'
import type { Content } from '../source.ts'
import type { Made } from './made.ts'
import { ParentBody } from './parent-body.ts'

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

export function checkData({ data }: LoaderResult): EncodedData {
  return data === undefined ? null : blameResult(() => encodeData(data))
}

/** The content of a string or of bytes. Anything else has to be read first, and gives `undefined`. */
export function contentOf(body: unknown): Content | undefined {
  if (typeof body === 'string') {
    if (body.length > limits.bodySize / 3) checkSize(Buffer.byteLength(body))
    return body
  }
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
    ? { content, basis: transformed.basis, map: checkMap(transformed.map), files: checkFiles(transformed.files) }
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
    if (/^file:/.test(String(file))) return fileURLToPath(String(file))
    if (typeof file === 'string') return resolve(file)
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
