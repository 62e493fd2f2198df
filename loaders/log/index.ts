import { appendFileSync, mkdirSync } from 'node:fs'
import { dirname } from 'node:path'
import {
  checkOptions,
  defineLoader,
  describeRequest,
  isName,
  type LoaderError,
  type LoaderRequest,
  oneOfRule,
  optional,
  pathFrom,
  pathRule,
  quote,
} from '../../src/loader/index.ts'

export interface LogOptions {
  format?: 'text' | 'json'
  /** Lines are added to it. Without, they go to standard error. */
  file?: string | URL
  /** Starts each line. Defaults to the loader's place in the chain. */
  label?: string
}

type Event =
  | { event: 'request' }
  | { event: 'result'; key: string; type: string; hasBody: boolean; loader: string; milliseconds: number }
  | { event: 'failure'; code: string; message: string; loader: string | undefined; milliseconds: number }

type Line = Event & Omit<LoaderRequest, 'data'> & { label: string; id: number }

/**
 * Writes a line for each request that passes, and another for its result. It reads no body.
 *
 *     { use: 'loadline:log', options: { format: 'json', file: 'requests.jsonl' } }
 */
export default defineLoader<LogOptions>((options, _host, { base, place }) => {
  checkOptions(options, {
    format: optional(oneOfRule('text', 'json')),
    file: optional(pathRule),
    label: optional(['a string', isName]),
  })
  const { format = 'text', file, label = place } = options
  const write = file ? appender(pathFrom(base, file)) : (text: string) => process.stderr.write(text)
  const toText = format === 'json' ? JSON.stringify : readable
  let requests = 0

  return {
    async resolve(request, parent) {
      const { data: _data, ...fields } = request
      const id = ++requests
      const log = (event: Event) => write(`${toText({ label, id, ...event, ...fields })}\n`)
      log({ event: 'request' })
      const start = performance.now()
      const elapsed = (): number => Number((performance.now() - start).toFixed(2))
      const found = await parent.resolve(request).catch((error: LoaderError) => {
        const { code, message, loader } = error
        log({ event: 'failure', code, message, loader, milliseconds: elapsed() })
        throw error
      })
      const { key, type, body, loader } = found
      log({ event: 'result', key, type, hasBody: body !== undefined, loader, milliseconds: elapsed() })
      return found
    },
  }
})

function appender(path: string): (text: string) => void {
  mkdirSync(dirname(path), { recursive: true })
  return (text) => appendFileSync(path, text)
}

function readable(line: Line): string {
  const start = `${line.label} #${line.id}`
  if (line.event === 'request') {
    const attributes = Object.keys(line.attributes).length > 0 ? ` with ${JSON.stringify(line.attributes)}` : ''
    return `${start} ${line.kind} ${describeRequest(line)}${attributes}`
  }
  const outcome =
    line.event === 'result'
      ? `-> ${quote(line.key)} ${line.hasBody ? line.type : 'from the host'}, answered by ${line.loader}`
      : `failed in ${line.loader}: ${line.code} ${quote(line.message)}`
  return `${start} ${outcome} (${line.milliseconds} ms)`
}
