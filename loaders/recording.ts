// A recording is JSON Lines: a header, and then entries. docs/shipped-loaders.md defines it. Every version must open.
import { isUtf8 } from 'node:buffer'
import { readFileSync } from 'node:fs'
import {
  dataToJson,
  isRecord,
  type JsonData,
  type LoaderError,
  type LoaderRequest,
  type MapLayer,
  type Run,
} from '../src/loader/index.ts'
import { failure } from './errors.ts'

export const format = 'loadline-recording'
export const version = 1

export interface Header {
  format: typeof format
  version: number
  run: Run
}

type RecordedRequest = Omit<LoaderRequest, 'data'> & { data?: JsonData | undefined }
export type RecordedResult = { key: string; type: string; hasBody: boolean; data?: JsonData | undefined }
export type RecordedBody = ({ text: string } | { base64: string }) & { maps?: MapLayer[] }

export type Question = { request: RecordedRequest } | { body: { key: string; type: string } }
export type Entry = Question & { result?: RecordedResult | RecordedBody; error?: JsonData }

/** What came of one question. */
export interface History {
  question: Question
  /** Those before the first success. */
  errors: JsonData[]
  /** The last success. */
  result?: RecordedResult | RecordedBody
}

export interface Recording {
  /** By `nameOf` the question. */
  histories: Map<string, History>
  /** The numbers of lines that were cut short or are not entries. */
  damaged: number[]
}

export function requestQuestion({ referrer, specifier, kind, attributes, platform, data }: LoaderRequest): Question {
  return { request: { referrer, specifier, kind, attributes, platform, data: dataToJson(data) } }
}

export function nameOf(question: Question): string {
  if ('body' in question) return JSON.stringify([question.body.key, question.body.type])
  const { referrer, specifier, kind, attributes, platform, data } = question.request
  return JSON.stringify([referrer, specifier, kind, attributes, platform, data === undefined ? [] : [data]])
}

export function encodeBody(bytes: Uint8Array, maps: MapLayer[]): RecordedBody {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
  const content = isUtf8(buffer) ? { text: buffer.toString() } : { base64: buffer.toString('base64') }
  return maps.length > 0 ? { ...content, maps } : content
}

export const decodeBody = (body: RecordedBody): Buffer =>
  'text' in body ? Buffer.from(body.text) : Buffer.from(body.base64, 'base64')

const recordingError = (message: string, cause?: unknown): LoaderError =>
  failure('ERR_RECORDING_INVALID', message, cause)

/** Throws unless these are the bytes of a recording that this release understands. */
export function readHeader(bytes: Buffer, path: string): Header {
  const [header] = linesOf(bytes)
  if (header?.format !== format || !Number.isInteger(header.version)) {
    throw recordingError(`${path} is not a loadline recording`)
  }
  if (Number(header.version) > version) {
    throw recordingError(
      `${path} has format version ${header.version}, and this loadline reads up to version ${version}`,
    )
  }
  return header as unknown as Header
}

export function openRecording(path: string): Recording {
  let bytes: Buffer
  try {
    bytes = readFileSync(path)
  } catch (cause) {
    throw recordingError(`Cannot read the recording: ${(cause as Error).message}`, cause)
  }
  return readRecording(bytes, path)
}

export function readRecording(bytes: Buffer, path: string): Recording {
  readHeader(bytes, path)
  const recording: Recording = { histories: new Map(), damaged: [] }
  let number = 0
  for (const line of linesOf(bytes)) {
    if (++number === 1) continue
    if (!isEntry(line)) {
      recording.damaged.push(number)
      continue
    }
    const { result, error, ...question } = line
    const name = nameOf(question)
    const history = recording.histories.get(name) ?? { question, errors: [] }
    recording.histories.set(name, history)
    if (result) history.result = result
    else if (!history.result) history.errors.push(error as JsonData)
  }
  return recording
}

function isEntry(line: Record<string, unknown> | undefined): line is Entry & Record<string, unknown> {
  return isRecord(line?.body ?? line?.request) && (isRecord(line?.result) || line?.error !== undefined)
}

/** One at a time, since a recording can be longer than a string. */
function* linesOf(bytes: Buffer): Generator<Record<string, unknown> | undefined> {
  for (let start = 0; start < bytes.length; ) {
    const end = bytes.indexOf('\n', start) + 1 || bytes.length
    let value: unknown
    try {
      value = JSON.parse(bytes.toString('utf8', start, end).trim())
    } catch {
      // It is reported if a replay turns out to need it.
    }
    yield isRecord(value) ? value : undefined
    start = end
  }
}
