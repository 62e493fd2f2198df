import type { Code, LoaderResult, ParentResult } from '../../loader/types.ts'
import type { Content } from '../../protocol/frames.ts'
import { isCompiledType, wantsContent } from '../../protocol/messages.ts'
import { remember } from '../../system/maps.ts'
import { contentOf, InvalidResult, ParentBody } from '../result.ts'
import { checkLoaded } from './checks.ts'
import type { NextHooks } from './next-hooks.ts'
import { type HookModule, type LoadContext, type Loaded, merged, typeOf } from './types.ts'

/** A module as `load` left it. The body is the parent's own if the hook did not touch it. */
export interface Outcome extends Pick<LoaderResult, 'type' | 'data'> {
  body?: Code | undefined
  /** Whether the hook made the body. */
  isOwn?: boolean
}

/** Runs a `load` hook, or does what Node does without one. */
export async function runLoad(
  hook: HookModule['load'],
  url: string,
  context: LoadContext,
  next: NextHooks,
): Promise<Outcome> {
  // The host makes the module for `{ type: 'text' }`, and a key that is no URL would trip a hook.
  const isRaw = wantsContent(context.importAttributes) && /^(file|data):/.test(url)
  if (!hook || isRaw || !URL.canParse(url)) return passOn(url, context, next)
  let loaded: Loaded
  try {
    loaded = await hook(url, context, (nextUrl, changes) => next.load(String(nextUrl), merged(context, changes)))
  } catch (error) {
    // No hook took the file, but an earlier loader may.
    const untouched = next.handedOut.get(error)
    if (untouched) return untouched
    throw error
  }

  checkLoaded(loaded)
  const { format, source } = loaded
  if (format === 'builtin') return {}
  if (source == null) {
    const from = loaded.responseURL ?? url
    const result = next.withheld.get(from) ?? (await next.find(from, undefined, context.importAttributes)).result
    return inFormat(result, format)
  }
  const untouched = next.handedOut.get(source)
  // A hook may have written to the buffer.
  if (untouched?.body && isSame(source as Buffer, await ParentBody.contentOf(untouched.body))) {
    return { ...untouched, type: typeOf(format) }
  }
  const body = contentOf(source instanceof SharedArrayBuffer ? new Uint8Array(source).slice() : source)
  return { type: typeOf(format), body, isOwn: true, data: next.resolved.get(url)?.data }
}

const isSame = (source: Buffer, content: Content = ''): boolean =>
  source.equals(typeof content === 'string' ? Buffer.from(content) : content)

async function passOn(url: string, context: LoadContext, next: NextHooks): Promise<Outcome> {
  const { result, format } = await next.find(url, context.format, context.importAttributes)
  return format && result.body ? inFormat(result, format) : result
}

/** Node leaves CommonJS that no hook gave a source for to `require`, which compiles TypeScript. */
function inFormat(result: ParentResult, format: string): Outcome {
  return format === 'commonjs' && isCompiledType(result.type) ? result : { ...result, type: typeOf(format) }
}

export type Loads = Map<string, Promise<Outcome>>

/** Runs `load` once for each module. Its format is needed with the key, before anyone asks for the body. */
export async function loadOnce(loads: Loads, id: string, load: () => Promise<Outcome>): Promise<Partial<LoaderResult>> {
  const outcome = await remember(loads, id, load)
  const { type, data, isOwn } = outcome
  if (!isOwn || type === undefined) return outcome
  // The chain keeps a body once it has it, and asks again only when it suspects that the file has changed.
  const body = (): Code | Promise<Code> => {
    const held = outcome.body
    outcome.body = undefined
    if (held !== undefined) return held
    loads.delete(id)
    return bodyOfType(type, load)
  }
  return { type, data, body }
}

/** Loads a module whose type the chain has been told already. */
export async function bodyOfType(type: string, load: () => Promise<Outcome>): Promise<Code> {
  const outcome = await load()
  if (outcome.type === type && outcome.body !== undefined) return outcome.body
  throw new InvalidResult(`it was resolved as ${type}, but load gave ${outcome.body ? outcome.type : 'a builtin'}`)
}
