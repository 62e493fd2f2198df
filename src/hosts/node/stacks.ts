// Shows original positions in `error.stack` and in the report of a fatal error. Nothing is read until a stack is.

import { readFileSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import { fileURLToPath } from 'node:url'
import { isMainThread } from 'node:worker_threads'
import { sourceMapUrl } from '../../protocol/source-text.ts'
import type { Position } from '../../service/types.ts'
import { orNothing } from '../../system/or-nothing.ts'
import { writeFully } from '../../system/output.ts'
import type { Patches } from '../../system/patches.ts'
import { brokenReliance } from '../../system/reliance.ts'
import { type Chain, isCompiled, requestFor } from './chain.ts'
import { filenameOf, keyOfFilename } from './filenames.ts'
import { Module, ownFolder, ownPath } from './internals.ts'
import { facadeUrl } from './sources.ts'

// An import would have Node load all that this module loads on first use.
const util = process.getBuiltinModule('node:util')

type Site = NodeJS.CallSite

/** What `util.getCallSites` gives, from Node 22 on. */
interface PlainSite {
  scriptName: string
  lineNumber: number
  column?: number
  columnNumber: number
}

type GetCallSites = (frameCount?: number | object, options?: { sourceMap?: boolean }) => PlainSite[]

const namesMap = new Map<string, boolean>()

/** Whether a file that Node loaded by itself has a map that Node is not going to use. */
function hasUnusedMap(key: string): boolean {
  if (process.sourceMapsEnabled || !key.startsWith('file:')) return false
  if (!namesMap.has(key)) {
    namesMap.set(key, false)
    const source = readFileSync(fileURLToPath(key), 'utf8')
    namesMap.set(key, source.includes('sourceMappingURL=') && sourceMapUrl(source) !== undefined)
  }
  return namesMap.get(key) === true
}

/** The key under which the service has the body of a script, by its URL or filename. */
function keyOfScript(chain: Chain, name: string): string | undefined {
  if (name.startsWith('node:')) return undefined
  const key = keyOfFilename(name)
  const isTransformed = isCompiled(key) || chain.isCustomFor(key)
  const known = isTransformed ? (chain.modules.get(name) ?? chain.modules.get(filenameOf(key))) : undefined
  const request = known?.request ?? (hasUnusedMap(key) ? requestFor(key, 'require') : undefined)
  // The body may have come from the disk, or have been dropped since.
  return request && chain.service.resolveSync(request).key
}

/** A map that cannot be had must not hide an error. */
export function originalOf(chain: Chain, name: string, line: number, column: number): Position | undefined {
  return orNothing(() => {
    const key = keyOfScript(chain, name)
    return key === undefined ? undefined : chain.service.originalPosition({ key, line, column })
  })
}

const sourceFaults = new Set<unknown>(['ERR_INVALID_TYPESCRIPT_SYNTAX', 'ERR_INVALID_TSCONFIG', 'ERR_LIMIT_EXCEEDED'])

export function mapStacks(chain: Chain, patches: Patches): void {
  mapCallSites(chain, patches)
  const nodeFormat = Error.prepareStackTrace
  if (!('prepareStackTrace' in Error)) {
    process.emitWarning(brokenReliance('Stacks are not mapped: Node no longer sets Error.prepareStackTrace'))
  }
  // Any other is the program's own, which expects the call sites as they are.
  if (nodeFormat?.name !== 'ErrorPrepareStackTrace') return
  const format = (error: Error, sites: Site[]): string => nodeFormat(error, sites)
  const origins = new WeakMap<object, Position>()

  function originalAt(site: Site): Position | undefined {
    const [name, line, column] = [site.getFileName(), site.getLineNumber(), site.getColumnNumber()]
    return name && line && column ? originalOf(chain, name, line, column) : undefined
  }

  function ErrorPrepareStackTrace(error: Error, allSites: Site[]): string {
    const sites = allSites.filter((site) => !isOurs(site))
    // The service may be half-way through a message, and cannot be asked.
    const originals = sites[0] === allSites[0] ? sites.map(originalAt) : []
    if (!originals.some(Boolean)) return format(error, sites)
    if (originals[0]) origins.set(error, originals[0])
    const headline = format(error, [])
    const frames = sites.map((site, index) => {
      const original = originals[index]
      return original ? `\n    at ${frameAt(site, original)}` : format(error, [site]).slice(headline.length)
    })
    return headline + frames.join('')
  }

  // With --frozen-intrinsics, only Node can map stacks.
  if (patches.set(Error, 'prepareStackTrace', ErrorPrepareStackTrace)) reportUncaught(origins, patches)
  else process.setSourceMapsEnabled(true)
}

/** Node's own ways to ask for a map know only of those that came with the code. */
function mapCallSites(chain: Chain, patches: Patches): void {
  const { findSourceMap } = Module
  patches.set(Module, 'findSourceMap', (name, ...rest) => {
    const known = findSourceMap(name, ...rest)
    const key = known || typeof name !== 'string' ? undefined : orNothing(() => keyOfScript(chain, name))
    const map = key && chain.service.sourceMap(key)
    return map ? new Module.SourceMap(map as never) : known
  })

  const callSites = util as { getCallSites?: GetCallSites }
  const { getCallSites } = callSites
  if (!getCallSites) return
  patches.set(callSites, 'getCallSites', (...args) => {
    const [frameCount = 10, options] = typeof args[0] === 'object' ? [undefined, args[0]] : args
    // Node checks the arguments. This function takes one frame, of at most 200.
    getCallSites(...args)
    const sites = getCallSites(Math.min(Number(frameCount) + 1, 200), { sourceMap: false }).slice(1)
    if (Reflect.get(Object(options), 'sourceMap') === false) return sites
    const isAsked = Reflect.get(Object(options), 'sourceMap') === true
    const byNode = getCallSites(sites.length + 1, options).slice(1)
    return sites.map((site, index) => {
      const isOurs = isAsked || chain.modules.has(site.scriptName)
      const original = isOurs && originalOf(chain, site.scriptName, site.lineNumber, site.columnNumber)
      if (!original) return byNode[index] ?? site
      const { key, line, column } = original
      const scriptName = isAbsolute(site.scriptName) ? filenameOf(key) : key
      return Object.assign(site, { scriptName, lineNumber: line, columnNumber: column }, 'column' in site && { column })
    })
  })
}

function isOurs(site: Site): boolean {
  const name = site.getScriptNameOrSourceURL()
  return name === facadeUrl || name?.startsWith(ownFolder) === true || name?.startsWith(ownPath) === true
}

/** CommonJS frames show paths, and ES module frames show URLs. */
function frameAt(site: Site, { key, line, column }: Position): string {
  const name = site.getScriptNameOrSourceURL() ?? ''
  const place = `${isAbsolute(name) ? filenameOf(key) : key}:${line}:${column}`
  return String(site).replace(`${name}:${site.getLineNumber()}:${site.getColumnNumber()}`, () => place)
}

/**
 * Above the stack of a fatal error Node quotes the code that ran, and offers no hook to quote the original. So this
 * prints the error in Node's stead, if `origins` has the original position of its first frame.
 */
function reportUncaught(origins: WeakMap<object, Position>, patches: Patches): void {
  if (!isMainThread) return
  patches.onUndo(() => process.off('uncaughtExceptionMonitor', monitor))
  process.on('uncaughtExceptionMonitor', monitor)

  function monitor(error: Error): void {
    const isHandled = process.listenerCount('uncaughtException') > 0 || process.hasUncaughtExceptionCaptureCallback()
    // Reading the stack is what formats it, and so finds the origin.
    const origin = !isHandled && error?.stack && origins.get(error)
    // Its message has the place of the fault, and the code that Node would quote is ours.
    const isInSource = !isHandled && sourceFaults.has((error as NodeJS.ErrnoException | undefined)?.code)
    // Only an error that ends the process in Node's own way leaves a diagnostic report.
    if (!(origin || isInSource) || process.report.reportOnUncaughtException) return
    process.once('uncaughtException', () => {
      const colors = process.stderr.isTTY && process.stderr.hasColors()
      const report = origin
        ? quoteSource(origin) + util.inspect(error, { colors, depth: 5 })
        : error.stack?.split('\n    at ')[0]
      writeFully(2, `${report}\n\nNode.js ${process.version}\n`)
      process.exit(1)
    })
  }
}

function quoteSource({ key, line, column }: Position): string {
  // A map may name a source that is not on this machine.
  const text = orNothing(() => readFileSync(fileURLToPath(key), 'utf8').split(/\r?\n/)[line - 1])
  if (text === undefined || text.length > 1000) return ''
  return `${key}:${line}\n${text}\n${text.slice(0, column - 1).replace(/[^\t]/g, ' ')}^\n\n`
}
