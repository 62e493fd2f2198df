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
import { encodeBody, type Question, recordTo, requestQuestion } from '../recording.ts'

/**
 * Writes down what the rest of the chain answers, for `loadline:replay`.
 *
 *     { use: 'loadline:record', options: { file: 'run.jsonl' } }
 */
export default defineLoader((options, _host, { base, run }) => {
  const { file } = checkOptions(options, { file: pathRule })
  const writer = recordTo(realPath(pathFrom(base, file)), run)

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
    close: writer.close,
  }
})
