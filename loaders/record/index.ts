import {
  type Body,
  checkOptions,
  dataToJson,
  defineLoader,
  errorToJson,
  type Platform,
  pathFrom,
  pathRule,
  realPath,
} from '../../src/loader/index.ts'
import { encodeBody, type Question, requestQuestion } from './format.ts'
import { Writer } from './writer.ts'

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
