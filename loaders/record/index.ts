import {
  appendFileSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from 'node:fs'
import { dirname } from 'node:path'
import {
  type Body,
  checkOptions,
  dataToJson,
  defineLoader,
  digest,
  errorToJson,
  type Platform,
  pathFrom,
  pathRule,
  type Run,
  realPath,
} from '../../src/loader/index.ts'
import {
  type Entry,
  encodeBody,
  format,
  type Header,
  nameOf,
  type Question,
  readHeader,
  readRecording,
  requestQuestion,
  version,
} from '../recording.ts'

export interface RecordOptions {
  file: string | URL
}

/**
 * Writes down what the rest of the chain answers, for `loadline:replay`.
 *
 *     { use: 'loadline:record', options: { file: 'run.jsonl' } }
 */
export default defineLoader<RecordOptions>((options, _host, { base, run }) => {
  checkOptions(options, { file: pathRule })
  const writer = new Writer(realPath(pathFrom(base, options.file)), run)

  const recordFailure = (question: Question, platform: Platform) => (error: unknown) => {
    writer.add({ ...question, error: errorToJson(error) }, platform)
    throw error
  }

  async function recordBody(question: Question, body: Body, platform: Platform): Promise<Body> {
    const bytes = await body.bytes().catch(recordFailure(question, platform))
    // A run needs no map, so one that cannot be made must not fail it.
    const maps = await body.sourceMaps().catch(() => [])
    writer.add({ ...question, result: encodeBody(bytes, maps) }, platform)
    return body
  }

  return {
    async resolve(request, parent) {
      const { platform } = request
      const question = requestQuestion(request)
      const { key, type, body, data } = await parent.resolve(request).catch(recordFailure(question, platform))
      writer.add({ ...question, result: { key, type, hasBody: body !== undefined, data: dataToJson(data) } }, platform)
      return { key, type, data, body: body && (() => recordBody({ body: { key, type } }, body, platform)) }
    },
    close: () => writer.close(),
  }
})

/** Writes each entry at once, so that a recording is whole however its process ends. */
class Writer {
  readonly #path: string
  readonly #run: Run
  /** Digests of the results in the file, by question. */
  readonly #written = new Map<string, string>()
  /** Entries that wait for the run to start. */
  readonly #held: Entry[] = []
  /** Kept open, so that nothing more reaches the path once another run has put its recording there. */
  #descriptor: number | undefined

  /** Throws if the file is there and is not a recording. */
  constructor(path: string, run: Run) {
    this.#path = path
    this.#run = run
    this.#existing()
  }

  /** An earlier run's recording stays until this one has a module to run. */
  add(entry: Entry, platform: Platform): void {
    this.#held.push(entry)
    if (this.#descriptor === undefined) this.#open(platform, 'body' in entry && entry.result !== undefined)
    if (this.#descriptor !== undefined) for (const held of this.#held.splice(0)) this.#append(this.#descriptor, held)
  }

  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor)
    this.#descriptor = undefined
  }

  #existing(): { bytes: Buffer; header: Header } | undefined {
    const bytes = existsSync(this.#path) ? readFileSync(this.#path) : undefined
    return bytes?.length ? { bytes, header: readHeader(bytes, this.#path) } : undefined
  }

  #open(platform: Platform, mayReplace: boolean): void {
    // The file was looked at when the first entry came, and kept.
    if (!mayReplace && this.#held.length > 1) return
    const existing = this.#existing()
    if (existing && isSameRun(existing.header.run, this.#run, platform)) this.#resume(existing.bytes)
    else if (existing && !mayReplace) return
    else this.#begin()
    this.#descriptor = openSync(this.#path, 'a')
  }

  #begin(): void {
    const header: Header = { format, version, run: this.#run }
    const draft = `${this.#path}.${this.#run.id}`
    mkdirSync(dirname(draft), { recursive: true })
    writeFileSync(draft, `${JSON.stringify(header)}\n`)
    renameSync(draft, this.#path)
  }

  #resume(bytes: Buffer): void {
    for (const [name, { result }] of readRecording(bytes, this.#path).histories) {
      if (result) this.#written.set(name, digest(JSON.stringify(result)))
    }
    // The last instance may have died in the middle of a line.
    if (bytes.at(-1) !== 0x0a) appendFileSync(this.#path, '\n')
  }

  #append(descriptor: number, entry: Entry): void {
    const name = nameOf(entry)
    const hash = entry.result && digest(JSON.stringify(entry.result))
    if (hash && this.#written.get(name) === hash) return
    appendFileSync(descriptor, `${JSON.stringify(entry)}\n`)
    if (hash) this.#written.set(name, hash)
  }
}

/** A Node program's workers and child processes have services of their own, and belong to its run. */
function isSameRun(recorded: Run | undefined, own: Run, platform: Platform): boolean {
  return recorded?.id === own.id || (platform === 'node' && recorded?.program === own.program)
}
