// Hooks that were registered before ours come after it, where Node's resolver and loader are. They see each import as
// they would without loadline, and what they answer stands. Where they only pass on what Node found, the chain's does.
import { statOf } from '../../files/disk.ts'
import { pathOfKey } from '../../files/paths.ts'
import { type ModuleRequest, types } from '../../protocol/messages.ts'
import { type Chain, type Found, isAsOnDisk, isCompiled, isSameSource } from './chain.ts'
import { withoutQuery } from './filenames.ts'
import type { Context, Outcome, Steps } from './internals.ts'
import { formatOf } from './sources.ts'

const codeOf = (error: unknown): string => String((error as NodeJS.ErrnoException | undefined)?.code)

/** How Node's resolver, or a tool that stands in for it, says that it knows no such module. */
const isUnresolved =
  /NOT_FOUND|DIR_IMPORT|NOT_DEFINED|NOT_EXPORTED|INVALID_MODULE_SPECIFIER|UNSUPPORTED_RESOLVE|URL|BUILTIN/
/** How Node's loader says that it cannot load one. */
const isUnloadable = /^(?:ENOENT|EISDIR|ERR_UNKNOWN_(?:FILE_EXTENSION|MODULE_FORMAT)|ERR_IMPORT_A|ERR_UNSUPPORTED_)/

/** `answer` is the chain's, for `found`. With `hasFailed`, Node has had the specifier as it was written. */
export function* resolvePastHooks(chain: Chain, found: Found, answer: Outcome, hasFailed = false): Steps {
  const url = answer.url as string
  const { request } = found
  if (!hasFailed && request.specifier !== url) {
    const theirs = yield* attempt(request.specifier)
    // A hook may have added a query.
    if (theirs && [theirs.url, withoutQuery(theirs.url as string)].includes(url)) return inFormatOf(answer, theirs)
    if (theirs && !isMadeUp(theirs, request) && !chain.hasDiverted(found)) return theirs
  }
  const theirs = yield* attempt(url)
  return theirs ? inFormatOf(answer, theirs) : answer
}

/** Hooks that mock modules answer for a file that is not there, in case it is going to be mocked. */
export function isMadeUp({ url = '' }: Outcome, { specifier, referrer }: ModuleRequest): boolean {
  if (specifier[0] !== '.' || !referrer?.startsWith('file:')) return false
  const path = pathOfKey(url)
  const isAsWritten = path !== undefined && path === pathOfKey(new URL(specifier, referrer).href)
  return isAsWritten && !statOf(path)?.isFile()
}

/** A hook's own URL keeps the hook's format. Node's guess at that of the chain's module may be wrong, or none. */
const inFormatOf = (answer: Outcome, theirs: Outcome): Outcome =>
  theirs.url === answer.url && (!theirs.format || isCompiled(answer.url))
    ? { ...theirs, format: answer.format }
    : theirs

function* attempt(specifier: string): Generator<[string], Outcome | undefined, Outcome> {
  try {
    return yield [specifier]
  } catch (error) {
    if (isUnresolved.test(codeOf(error))) return undefined
    throw error
  }
}

export function* loadPastHooks(
  chain: Chain,
  url: string,
  context: Context,
  byChain: (url: string) => Outcome | undefined,
): Steps {
  const isResolvedByChain = chain.modules.has(url)
  let ours: Outcome | undefined
  let failure: unknown
  try {
    ours = byChain(url)
  } catch (error) {
    // A hook may still replace the module.
    failure = error
  }
  const type = chain.modules.get(url)?.type
  // Node hands this to the hooks in place of the file. A hook that made the URL up may use it to read other files.
  const isSupplied = ours && isResolvedByChain && type !== types.commonjs && !isAsOnDisk(url, ours.source)
  const supplied = isSupplied ? { format: ours?.format, source: ours?.source } : undefined
  let theirs: Outcome
  try {
    theirs = yield [url, supplied ?? { format: context.format ?? (type && formatOf(type)) }]
  } catch (error) {
    if (!isUnloadable.test(codeOf(error))) throw error
    if (ours) return ours
    throw failure ?? error
  }
  const { source, responseURL: from = url } = theirs
  const isUntouched = source == null || isSameSource(source, supplied?.source) || isAsOnDisk(from, source)
  if (!isUntouched) return isCompiled(url) ? compiled(chain, url, theirs) : theirs
  if (withoutQuery(from) !== withoutQuery(url)) return byChain(from) ?? (yield [from])
  if (failure) throw failure
  return ours ?? theirs
}

/** A hook may give TypeScript for a TypeScript file. */
function compiled(chain: Chain, url: string, theirs: Outcome): Outcome {
  const format = /^(?:module|commonjs)/.exec(theirs.format ?? '')?.[0]
  if (!format) return theirs
  const type = withoutQuery(url).endsWith('x') ? types.tsx : types.typescript
  const specifier = `data:${type};base64,${Buffer.from(theirs.source as string).toString('base64')}`
  const { body } = chain.service.resolveSync({ referrer: url, specifier, platform: 'node' })
  return { ...theirs, format, source: new TextDecoder().decode(body) }
}
