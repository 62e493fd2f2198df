import { appendFileSync, mkdirSync } from 'node:fs'
import { dirname } from 'node:path'
import {
  allOptional,
  checkOptions,
  defineLoader,
  describeRequest,
  type LoaderError,
  type LoaderRequest,
  nameRule,
  oneOfRule,
  pathFrom,
  pathRule,
  quote,
} from '../../src/loader/index.ts'

const rules = allOptional({ format: oneOfRule('text', 'json'), file: pathRule, label: nameRule })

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
export default defineLoader((options, _host, { base, place }) => {
  const { format, file, label = place } = checkOptions(options, rules)
  const path = file && pathFrom(base, file)
  if (path) mkdirSync(dirname(path), { recursive: true })
  const write = (text: string) => (path ? appendFileSync(path, text) : process.stderr.write(text))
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
