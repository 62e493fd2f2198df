// Shows original positions in `error.stack` and in the report of a fatal error. Nothing is read until a stack is.

import { readFileSync, writeSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import { fileURLToPath } from 'node:url'
import { inspect } from 'node:util'
import { isMainThread } from 'node:worker_threads'
import { sourceMapUrl } from '../../protocol/source-text.ts'
import type { Position } from '../../service/types.ts'
import { brokenReliance } from '../../system/reliance.ts'
import { type Chain, requestFor } from './chain.ts'
import { filenameOf, keyOfFilename } from './filenames.ts'
import { ownFolder, ownPath } from './internals.ts'
import { facadeUrl } from './sources.ts'

type Site = NodeJS.CallSite

export function mapStacks(chain: Chain): void {
  const nodeFormat = Error.prepareStackTrace
  if (!('prepareStackTrace' in Error)) {
    process.emitWarning(brokenReliance('Stacks are not mapped: Node no longer sets Error.prepareStackTrace'))
  }
  // Any other is the program's own, which expects the call sites as they are.
  if (nodeFormat?.name !== 'ErrorPrepareStackTrace') return
  const format = (error: Error, sites: Site[]): string => nodeFormat(error, sites)
  const origins = new WeakMap<object, Position>()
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

  function originalOf(site: Site): Position | undefined {
    const [name, line, column] = [site.getFileName(), site.getLineNumber(), site.getColumnNumber()]
    if (!name || !line || !column || name.startsWith('node:')) return undefined
    try {
      const key = keyOfFilename(name)
      const request = chain.requestOf(key) ?? (hasUnusedMap(key) ? requestFor(key, 'require') : undefined)
      if (!request) return undefined
      // The body may have come from the disk, or from the service of another thread.
      chain.service.resolveSync(request)
      return chain.service.originalPosition({ key, line, column })
    } catch {
      // A map that cannot be had must not hide the error.
      return undefined
    }
  }

  Error.prepareStackTrace = function ErrorPrepareStackTrace(error, allSites) {
    const sites = allSites.filter((site) => !isOurs(site))
    // The service may be half-way through a message, and cannot be asked.
    const originals = sites[0] === allSites[0] ? sites.map(originalOf) : []
    if (!originals.some(Boolean)) return format(error, sites)
    if (originals[0]) origins.set(error, originals[0])
    const headline = format(error, [])
    const frames = sites.map((site, index) => {
      const original = originals[index]
      return original ? `\n    at ${frameAt(site, original)}` : format(error, [site]).slice(headline.length)
    })
    return headline + frames.join('')
  }
  reportUncaught(origins)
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
function reportUncaught(origins: WeakMap<object, Position>): void {
  if (!isMainThread) return
  process.on('uncaughtExceptionMonitor', (error) => {
    const isHandled = process.listenerCount('uncaughtException') > 0 || process.hasUncaughtExceptionCaptureCallback()
    // Reading the stack is what formats it, and so finds the origin.
    const origin = !isHandled && error?.stack && origins.get(error)
    if (!origin) return
    process.once('uncaughtException', () => {
      const colors = process.stderr.isTTY && process.stderr.hasColors()
      writeSync(2, `${quoteSource(origin)}${inspect(error, { colors, depth: 5 })}\n\nNode.js ${process.version}\n`)
      process.exit(1)
    })
  })
}

function quoteSource({ key, line, column }: Position): string {
  try {
    const text = readFileSync(fileURLToPath(key), 'utf8').split(/\r?\n/)[line - 1]
    if (text === undefined || text.length > 1000) return ''
    return `${key}:${line}\n${text}\n${text.slice(0, column - 1).replace(/[^\t]/g, ' ')}^\n\n`
  } catch {
    // A map may name a source that is not on this machine.
    return ''
  }
}
