import { readFileSync } from 'node:fs'
import type { SourceMapSegment } from '@jridgewell/sourcemap-codec'
import type { SourceMapInput, TraceMap } from '@jridgewell/trace-mapping'
import { pathOfKey } from '../files/paths.ts'
import { callFromEdge } from '../protocol/call.ts'
import { Flag } from '../protocol/frames.ts'
import { limits } from '../protocol/limits.ts'
import { type MapLayer, sourceMapUrl, textOf } from '../protocol/source-text.ts'
import { jsonWeight } from '../system/json-weight.ts'
import { orNothing } from '../system/or-nothing.ts'
import type { Edge } from './module-map.ts'
import type { BodyMap, LoaderService, Position } from './types.ts'

const library = () => require('@jridgewell/trace-mapping') as typeof import('@jridgewell/trace-mapping')

type Resolve = LoaderService['resolveSync']

interface Step {
  readonly map: TraceMap
  /** The key of each of the map's sources. */
  readonly keys: readonly string[]
}

/** Bytes for each segment or line of a decoded map, and for each of its sources. */
const segmentWeight = 80
const sourceWeight = 200

/** Follows a position back through every transform of a module. No map is read until a position in it is wanted. */
export class Positions {
  readonly #askForLayers: (module: Edge, maxWait?: number) => MapLayer[]
  readonly #resolveSync: Resolve
  readonly #steps = new WeakMap<Edge, Step[]>()
  #room: number

  /** `resolveSync` fetches the maps that are files. A map that would take them all past `limit` bytes is not read. */
  constructor(askForLayers: (module: Edge, maxWait?: number) => MapLayer[], resolveSync: Resolve, limit = Infinity) {
    this.#askForLayers = askForLayers
    this.#resolveSync = resolveSync
    this.#room = limit
  }

  original(position: Position, module: Edge | undefined, maxWait?: number): Position | undefined {
    let current: Position | undefined
    for (const { map, keys } of module ? this.#stepsOf(module, maxWait) : []) {
      // A tool that read its input's map has already led all the way back.
      if (current && current.key !== position.key && keys.includes(current.key)) break
      const { line, column } = current ?? position
      const { decodedMappings, traceSegment } = library()
      // A position in the indentation belongs to the line's first code.
      const found = line > 0 && (traceSegment(map, line - 1, column - 1) ?? decodedMappings(map)[line - 1]?.[0])
      if (!found || found.length === 1) return current
      current = { key: keys[found[1]] ?? position.key, line: found[2] + 1, column: found[3] + 1 }
    }
    return current
  }

  composed(module: Edge | undefined): BodyMap | undefined {
    if (!module || !(module.flags & Flag.Derived)) return undefined
    const steps = this.#stepsOf(module)
    const [first] = steps
    if (!first) return undefined
    const { sources, names, mappings } = steps.length === 1 ? asItIs(first) : this.#followed(module, first)
    // The last step that names a source is the nearest to its original.
    const contents = new Map(steps.flatMap(({ keys, map }) => keys.map((one, at) => [one, map.sourcesContent?.[at]])))
    const sourcesContent = sources.map((source) => contents.get(source) ?? null)
    return { version: 3, sources, sourcesContent, names, mappings }
  }

  #followed(module: Edge, { map }: Step): Mappings {
    const sources: string[] = []
    const lines = library()
      .decodedMappings(map)
      .map((segments, line) =>
        segments.map(([column]): SourceMapSegment => {
          const original = this.original({ key: module.key, line: line + 1, column: column + 1 }, module)
          if (!original) return [column]
          if (!sources.includes(original.key)) sources.push(original.key)
          return [column, sources.indexOf(original.key), original.line - 1, original.column - 1]
        }),
      )
    const { encode } = require('@jridgewell/sourcemap-codec') as typeof import('@jridgewell/sourcemap-codec')
    return { sources, names: [], mappings: encode(lines) }
  }

  /** Reads a module's maps now, since it is about to be dropped. */
  keep(module: Edge): void {
    if (this.#steps.has(module)) return
    const url = module.flags & Flag.Derived ? undefined : sourceMapUrl(textOf(module.body))
    const path = url && !url.startsWith('data:') && pathOfKey(module.key)
    // A file that has been built again has a new map beside it, which would lead to the wrong places.
    if (path && !orNothing(() => readFileSync(path).equals(module.body as Uint8Array))) this.#steps.set(module, [])
    else this.#stepsOf(module)
  }

  #layersOf(module: Edge, maxWait: number | undefined): MapLayer[] {
    if (module.flags & Flag.Derived) return this.#askForLayers(module, maxWait)
    const url = sourceMapUrl(textOf(module.body))
    return url ? [{ url }] : []
  }

  /** Through the chain, so that a map is found wherever its module was, under the same confinement. */
  #fetch(url: string, module: Edge, maxWait: number | undefined): { key: string; json: string } {
    const { platform } = callFromEdge(null, module.name)
    const specifier = /^(\.{0,2}\/|[a-z][\w+.-]*:)/i.test(url) ? url : `./${url}`
    const request = { referrer: module.key, specifier, platform, attributes: { type: 'bytes' } }
    const { key, body } = this.#resolveSync(request, { maxWait })
    return { key, json: textOf(body) }
  }

  #stepsOf(module: Edge, maxWait?: number): Step[] {
    const { key } = module
    let steps = this.#steps.get(module)
    if (steps) return steps
    steps = []
    // Set first: an error made while a map is read may ask for a position in this very module.
    this.#steps.set(module, steps)
    try {
      for (const layer of this.#layersOf(module, maxWait)) {
        const { key: base, json } = 'url' in layer ? this.#fetch(layer.url, module, maxWait) : { key, json: layer.json }
        const mapUrl = base.startsWith('data:') ? key : base
        if (this.#room < Infinity && !this.#afford(json, mapUrl)) break
        steps.push(toStep(json, mapUrl, key))
      }
    } catch {
      // A map that is missing or damaged must not hide the error whose stack is being printed.
    }
    return steps
  }

  #afford(json: string, mapUrl: string): boolean {
    const parsed = jsonWeight(json)
    const weight = parsed > this.#room ? parsed : parsed + decodedWeight(JSON.parse(json), mapUrl.length)
    if (!(weight <= this.#room)) return false
    this.#room -= weight
    return true
  }
}

/** A few bytes of an index map can start a section at any line, and the library makes a list for each line before it. */
function decodedWeight(map: Record<string, unknown>, urlLength: number): number {
  const { sections, mappings, sources, sourceRoot = '' } = map
  if (Array.isArray(sections)) {
    const weightOf = (section: { offset: { line: unknown }; map: typeof map }): number =>
      typeof section.offset.line === 'number'
        ? Math.abs(section.offset.line) * segmentWeight + 2 * decodedWeight(section.map, urlLength)
        : Infinity
    return sections.reduce((sum, section) => sum + weightOf(section), 0)
  }
  if (typeof mappings !== 'string' || !Array.isArray(sources)) return Infinity
  let segments = 1
  for (const separator = /[,;]/g; separator.test(mappings); ) segments++
  return segments * segmentWeight + sources.length * (sourceWeight + 2 * (String(sourceRoot).length + urlLength))
}

type Mappings = Pick<BodyMap, 'sources' | 'names' | 'mappings'>

const asItIs = ({ map, keys }: Step): Mappings => ({
  sources: [...keys],
  names: map.names,
  mappings: library().encodedMappings(map),
})

function toStep(json: string, mapUrl: string, key: string): Step {
  const { AnyMap, decodedMappings } = library()
  // Given no URL, it only puts each source after its `sourceRoot`.
  const map = new AnyMap(json as SourceMapInput)
  decodedMappings(map)
  const keys = map.resolvedSources.map((source, index) => {
    // Transforms often leave the source unnamed, and then it is the module itself.
    if (/^(unknown|<stdin>|)$/.test(map.sources[index] ?? '')) return key
    return source.length <= limits.hostLength && URL.canParse(source, mapUrl) ? new URL(source, mapUrl).href : source
  })
  return { map, keys }
}
