import type { ModuleRequest, ServiceOptions } from '../../index.ts'
import { explain, type Step } from '../../measure/index.ts'
import { reportFailure } from '../failure.ts'
import { printable } from '../printable.ts'
import { duration, loaderName, toJson } from './terminal.ts'

const bodies = { passed: 'body passed on', own: 'its own body', none: 'no body' }

/** Prints a request's way up the chain and down again, and then its failure, if it failed. */
export async function printExplanation(request: ModuleRequest, options: ServiceOptions, json = false): Promise<void> {
  const { key, type, error, steps } = await explain(request, options)
  const { code, message, loader } = Object(error)
  const lines = steps
    .flatMap((step) => [
      { at: step.start, text: arrival(step), depth: step.depth },
      { at: step.end, text: departure(step), depth: step.depth },
    ])
    .sort((a, b) => a.at - b.at)
    .map(({ text, depth }) => '  '.repeat(depth) + text)
  if (json) console.log(toJson({ key, type, error: error && { code, message, loader }, steps }))
  else for (const line of key === undefined ? lines : [...lines, key]) console.log(printable(line))
  if (error) reportFailure(error)
}

function arrival({ loader, thread, specifier, referrer, kind, attributes }: Step): string {
  const place = /\(([^()]*)\)$/.exec(thread)?.[1] ?? thread
  const given = Object.keys(attributes).length > 0 ? ` with ${JSON.stringify(attributes)}` : ''
  const from = referrer === null ? 'as an entry point' : `from ${referrer}`
  return `→ ${loaderName(loader)} (${place}) is asked to ${kind} ${JSON.stringify(specifier)}${given} ${from}`
}

function departure({ loader, key, type, body = 'none', error, own }: Step): string {
  // The time follows the message in the same sentence.
  const message = error?.message.replace(/\.$/, '')
  const outcome = error ? `throws [${error.code}] ${message}` : `returns ${key} (${type}, ${bodies[body]})`
  return `← ${loaderName(loader)} ${outcome}, own time ${duration(own)}`
}
