// A recording is JSON Lines: a header, and then entries. docs/shipped-loaders.md defines it. Every version must open.
import { isUtf8 } from 'node:buffer'
import fs from 'node:fs'
import { dirname } from 'node:path'
import {
  dataToJson,
  digest,
  getOrInsert,
  isRecord,
  type JsonData,
  type LoaderError,
  type LoaderRequest,
  type MapLayer,
  orNothing,
  type Platform,
  type Run,
  requestId,
} from '../src/loader/index.ts'
import { failure } from './errors.ts'

const format = 'loadline-recording'
const version = 1

interface Header {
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

export const requestQuestion = (request: LoaderRequest): Question => ({
  request: { ...request, data: dataToJson(request.data) },
})

export function nameOf(question: Question): string {
  if ('body' in question) return JSON.stringify([question.body.key, question.body.type])
  const { data } = question.request
  return JSON.stringify([requestId(question.request), data === undefined ? [] : [data]])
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
function readHeader(bytes: Buffer, path: string): Header {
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
    bytes = fs.readFileSync(path)
  } catch (cause) {
    throw recordingError(`Cannot read the recording: ${(cause as Error).message}`, cause)
  }
  return readRecording(bytes, path)
}

function readRecording(bytes: Buffer, path: string): Recording {
  readHeader(bytes, path)
  const recording: Recording = { histories: new Map(), damaged: [] }
  let number = 0
  for (const line of linesOf(bytes)) {
    if (++number === 1) continue
    const { result, error, ...question } = (line ?? {}) as Entry
    const name = (isRecord(result) || error !== undefined) && orNothing(() => nameOf(question))
    if (!name) {
      recording.damaged.push(number)
      continue
    }
    const history = getOrInsert(recording.histories, name, (): History => ({ question, errors: [] }))
    if (result) history.result = result
    else if (!history.result) history.errors.push(error as JsonData)
  }
  return recording
}

/** One at a time, since a recording can be longer than a string. */
function* linesOf(bytes: Buffer): Generator<Record<string, unknown> | undefined> {
  for (let start = 0; start < bytes.length; ) {
    const end = bytes.indexOf('\n', start) + 1 || bytes.length
    // A damaged line is reported if a replay turns out to need it.
    const value: unknown = orNothing(() => JSON.parse(bytes.toString('utf8', start, end).trim()))
    yield isRecord(value) ? value : undefined
    start = end
  }
}

/**
 * Writes each entry at once, so that a recording is whole however its process ends. It throws if the file is there
 * and is not a recording.
 */
export function recordTo(path: string, run: Run) {
  /** Digests of the results in the file, by question. */
  const written = new Map<string, string>()
  /** Entries that wait for the run to start. */
  const held: Entry[] = []
  /** Kept open, so that nothing more reaches the path once another run has put its recording there. */
  let descriptor: number | undefined
  readExisting(path)

  /** An earlier run's recording stays until this one has a module to run. */
  function add(entry: Entry, platform: Platform): void {
    const mayReplace = 'body' in entry && entry.result !== undefined
    // Otherwise the file was looked at when the first entry came, and kept.
    if (mayReplace || held.length === 0) descriptor ??= open(platform, mayReplace)
    held.push(entry)
    if (descriptor === undefined) return
    for (const next of held.splice(0)) append(descriptor, next)
  }

  function append(to: number, entry: Entry): void {
    const name = nameOf(entry)
    const hash = entry.result && hashOf(entry.result)
    if (hash && written.get(name) === hash) return
    fs.appendFileSync(to, lineOf(entry))
    if (hash) written.set(name, hash)
  }

  function open(platform: Platform, mayReplace: boolean): number | undefined {
    const existing = readExisting(path)
    if (existing && isSameRun(existing.header.run, run, platform)) {
      const { histories } = readRecording(existing.bytes, path)
      for (const [name, { result }] of histories) if (result) written.set(name, hashOf(result))
      // The last instance may have died in the middle of a line.
      if (existing.bytes.at(-1) !== 0x0a) fs.appendFileSync(path, '\n')
    } else if (mayReplace || !existing) {
      const draft = `${path}.${run.id}`
      fs.mkdirSync(dirname(draft), { recursive: true })
      fs.writeFileSync(draft, lineOf({ format, version, run }))
      fs.renameSync(draft, path)
    } else return undefined
    return fs.openSync(path, 'a')
  }

  function close(): void {
    if (descriptor !== undefined) fs.closeSync(descriptor)
    descriptor = undefined
  }

  return { add, close }
}

const hashOf = (result: object): string => digest(JSON.stringify(result))
const lineOf = (line: Header | Entry): string => `${JSON.stringify(line)}\n`

function readExisting(path: string): { bytes: Buffer; header: Header } | undefined {
  const bytes = fs.existsSync(path) ? fs.readFileSync(path) : undefined
  return bytes?.length ? { bytes, header: readHeader(bytes, path) } : undefined
}

/** A Node program's workers and child processes have services of their own, and belong to its run. */
function isSameRun(recorded: Run | undefined, own: Run, platform: Platform): boolean {
  return recorded?.id === own.id || (platform === 'node' && recorded?.program === own.program)
}
