// Node's test runner uses source maps only with --enable-source-maps. Without it, this maps what the runner reports.
import { AsyncResource } from 'node:async_hooks'
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { threadId } from 'node:worker_threads'
import { nodeFlags } from '../../config/environment.ts'
import { pathOfKey } from '../../files/paths.ts'
import { orNothing } from '../../system/or-nothing.ts'
import type { Patches } from '../../system/patches.ts'
import type { Chain } from './chain.ts'
import { filenameOf } from './filenames.ts'
import { originalOf } from './stacks.ts'

interface Test {
  /** The runner's settings, from Node 22 on. */
  config?: { sourceMaps?: boolean }
}

interface Location {
  file: string
  line: number
  column: number
}

export function mapTests(chain: Chain, patches: Patches): void {
  const hasOption = /--enable.source.maps/.test(nodeFlags())
  const folder = process.env.NODE_V8_COVERAGE
  // The runner's own process loads no preload, and takes what its children write for positions in the files on disk.
  const isForRunner = folder && process.env.NODE_TEST_CONTEXT && basename(folder).startsWith('node-coverage-')
  // Node 20 does follow the maps, but leaves line ends out of its count.
  if (isForRunner && (!hasOption || process.versions.node.startsWith('20.'))) {
    afterExitListeners(() => mapCoverage(chain, folder), patches)
  }
  if (hasOption) return
  const isCoveredHere = /--experimental.test.coverage/.test(nodeFlags())
  if (isCoveredHere) process.setSourceMapsEnabled(true)

  // A test is an AsyncResource, whose constructor notes where it was called.
  function set(this: Test, given: Location | undefined): void {
    if (isCoveredHere && this.config) this.config.sourceMaps = true
    const original = given?.file && !this.config?.sourceMaps && originalOf(chain, given.file, given.line, given.column)
    if (original) Object.assign(given, { file: filenameOf(original.key), line: original.line, column: original.column })
    Object.defineProperty(this, 'loc', { value: given, writable: true, enumerable: true, configurable: true })
  }
  if (Reflect.defineProperty(AsyncResource.prototype, 'loc', { set, configurable: true })) {
    patches.onUndo(() => Reflect.deleteProperty(AsyncResource.prototype, 'loc'))
  }
}

/** V8 writes coverage once more as the process ends, which must find that none of the program's code has run since. */
function afterExitListeners(action: () => void, patches: Patches): void {
  const { emit } = process
  patches.set(process, 'emit', function (this: unknown, ...args: unknown[]) {
    try {
      return Reflect.apply(emit, this, args)
    } finally {
      if (args[0] === 'exit') action()
    }
  } as typeof emit)
}

interface Range {
  startOffset: number
  endOffset: number
}

/** A file that V8 writes, with what Node adds. */
interface Coverage {
  result: { url: string; functions: { ranges: Range[] }[] }[]
  'source-map-cache'?: Record<string, { lineLengths: number[] }>
}

/** Has V8 write this thread's coverage now, and moves its ranges to the original text. */
function mapCoverage(chain: Chain, folder: string): void {
  process.getBuiltinModule('node:v8').takeCoverage()
  const isOurs = (name: string): boolean =>
    name.startsWith(`coverage-${process.pid}-`) && name.endsWith(`-${threadId}.json`)
  for (const name of readdirSync(folder).filter(isOurs)) {
    const coverage = JSON.parse(readFileSync(join(folder, name), 'utf8')) as Coverage
    for (const script of coverage.result) {
      const lineLengths = coverage['source-map-cache']?.[script.url]?.lineLengths
      // With its map gone, a reader that would have used it takes the ranges as they are, too.
      if (lineLengths && mapScript(chain, script, lineLengths)) delete coverage['source-map-cache']?.[script.url]
    }
    writeFileSync(join(folder, name), JSON.stringify(coverage))
  }
}

function mapScript(chain: Chain, script: Coverage['result'][number], lineLengths: number[]): boolean {
  const path = pathOfKey(script.url)
  const name = chain.modules.has(script.url) ? script.url : path
  const key = chain.modules.get(name ?? '')?.key
  const text = key && chain.service.sourceMap(key) && orNothing(() => readFileSync(path as string, 'utf8'))
  if (!text) return false
  const starts = startsOf(lineLengths)
  const originalStarts = startsOf(text.split('\n').map(({ length }) => length))

  function originalOffset(offset: number): number | undefined {
    const line = starts.findLastIndex((start) => start <= offset)
    const original = originalOf(chain, name as string, line + 1, offset - (starts[line] as number) + 1)
    const start = original && pathOfKey(original.key) === path ? originalStarts[original.line - 1] : undefined
    return start === undefined ? undefined : start + (original?.column as number) - 1
  }

  const [whole] = script.functions[0]?.ranges ?? []
  for (const { ranges } of script.functions) {
    const mapped = ranges.flatMap((range) => {
      if (range === whole && range.startOffset === 0) return { ...range, endOffset: text.length }
      const [startOffset, last] = [originalOffset(range.startOffset), originalOffset(range.endOffset - 1)]
      const isMapped = startOffset !== undefined && last !== undefined && last >= startOffset
      return isMapped ? { ...range, startOffset, endOffset: last + 1 } : []
    })
    // A compiler's own helpers have no original.
    ranges.splice(0, ranges.length, ...mapped)
  }
  script.functions = script.functions.filter(({ ranges }) => ranges.length > 0)
  return true
}

function startsOf(lineLengths: number[]): number[] {
  let end = 0
  return lineLengths.map((length) => {
    end += length + 1
    return end - length - 1
  })
}
