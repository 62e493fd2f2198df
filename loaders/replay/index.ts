import { isAbsolute } from 'node:path'
import { pathToFileURL } from 'node:url'
import {
  checkOptions,
  dataFromJson,
  defineLoader,
  describeRequest,
  type LoaderError,
  type LoaderRequest,
  pathFrom,
  pathOfKey,
  pathRule,
  quote,
  realPath,
  staticImports,
  types,
} from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import {
  decodeBody,
  type History,
  nameOf,
  openRecording,
  type RecordedBody,
  type RecordedResult,
  requestQuestion,
} from '../recording.ts'

/**
 * Answers every request from a recording, and never asks its parent.
 *
 *     { use: 'loadline:replay', options: { file: 'run.jsonl' } }
 */
export default defineLoader((options, _host, { base }) => {
  const path = pathFrom(base, checkOptions(options, { file: pathRule }).file)
  const { histories, damaged } = openRecording(path)
  const bodyOf = (key: string, type: string): History | undefined => histories.get(nameOf({ body: { key, type } }))

  /** A host words its request for an entry point by what is on the disk, which may have gone. */
  function findEntry({ specifier, attributes, platform }: LoaderRequest): History | undefined {
    const file = isAbsolute(specifier) ? specifier : pathOfKey(specifier)
    const key = file === undefined || /^file:.*[?#]/.test(specifier) ? specifier : pathToFileURL(realPath(file)).href
    return [...histories.values()].find(({ question, result }) => {
      if (!('request' in question) || question.request.referrer !== null) return false
      const { request } = question
      const isAlike = request.platform === platform && request.attributes.type === attributes.type
      return isAlike && (request.specifier === key || (result as RecordedResult | undefined)?.key === key)
    })
  }

  /** Prefetch may have met a failure of such an import that the program never saw. */
  function isStatic({ referrer, specifier }: LoaderRequest): boolean {
    const importer = referrer !== null && (bodyOf(referrer, types.javascript)?.result as RecordedBody | undefined)
    if (!importer) return false
    return staticImports(referrer, decodeBody(importer).toString()).some((found) => found.specifier === specifier)
  }

  /** Fails as often as the recorded run did, and then succeeds if that did. */
  function play({ errors, result }: History, request: LoaderRequest): unknown {
    if (result && (errors.length === 0 || isStatic(request))) return result
    throw dataFromJson(result || errors.length > 1 ? errors.shift() : errors[0])
  }

  function missing(what: string, advice: string): LoaderError {
    const reason = damaged.length > 0 ? `Its line ${damaged[0]} is cut short or damaged` : advice
    return failure('ERR_NOT_RECORDED', `${what} is not in the recording ${path}. ${reason}`)
  }

  function missingRequest(request: LoaderRequest): LoaderError {
    const platform = request.platform === 'node' ? 'sandbox' : 'node'
    const isOthers = histories.has(nameOf(requestQuestion({ ...request, platform })))
    const advice = isOthers ? 'It was recorded with another engine' : 'Record a run that makes this request'
    return missing(describeRequest(request), advice)
  }

  return {
    resolve(request) {
      let history = histories.get(nameOf(requestQuestion(request)))
      if (request.referrer === null) history ??= findEntry(request)
      if (!history) throw missingRequest(request)
      const { key, type, hasBody, data } = play(history, request) as RecordedResult
      const body = () => {
        const kept = bodyOf(key, type)
        if (!kept) throw missing(`The body of ${quote(key)}`, 'The recorded run asked only for its key')
        const recorded = play(kept, request) as RecordedBody
        return { code: decodeBody(recorded), map: recorded.maps }
      }
      return { key, type, data: dataFromJson(data), body: hasBody ? body : undefined }
    },
  }
})
