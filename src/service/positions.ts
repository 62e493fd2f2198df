import type { SourceMapSegment } from '@jridgewell/sourcemap-codec'
import type { SourceMapInput, TraceMap } from '@jridgewell/trace-mapping'
import { callFromEdge } from '../protocol/call.ts'
import { Flag } from '../protocol/frames.ts'
import { type MapLayer, sourceMapUrl } from '../protocol/source-text.ts'
import type { Edge } from './module-map.ts'
import type { BodyMap, LoaderService, Position } from './types.ts'

const library = () => require('@jridgewell/trace-mapping') as typeof import('@jridgewell/trace-mapping')

type Resolve = LoaderService['resolveSync']

interface Step {
  readonly map: TraceMap
  /** The key of each of the map's sources. */
  readonly keys: readonly string[]
}

/** Follows a position back through every transform of a module. No map is read until a position in it is wanted. */
export class Positions {
  readonly #askForLayers: (module: Edge) => MapLayer[]
  readonly #steps = new WeakMap<Edge, Step[]>()

  constructor(askForLayers: (module: Edge) => MapLayer[]) {
    this.#askForLayers = askForLayers
  }

  /** `resolveSync` is the asker's own, and fetches the maps that are files. */
  original(position: Position, module: Edge | undefined, resolveSync: Resolve): Position | undefined {
    let current: Position | undefined
    for (const { map, keys } of module ? this.stepsOf(module, resolveSync) : []) {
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

  composed(module: Edge | undefined, resolveSync: Resolve): BodyMap | undefined {
    if (!module || !(module.flags & Flag.Derived)) return undefined
    const steps = this.stepsOf(module, resolveSync)
    const [first] = steps
    if (!first) return undefined
    const { sources, names, mappings } = steps.length === 1 ? asItIs(first) : this.#followed(module, first, resolveSync)
    // The last step that names a source is the nearest to its original.
    const contents = new Map(steps.flatMap(({ keys, map }) => keys.map((one, at) => [one, map.sourcesContent?.[at]])))
    const sourcesContent = sources.map((source) => contents.get(source) ?? null)
    return { version: 3, sources, sourcesContent, names, mappings }
  }

  #followed(module: Edge, { map }: Step, resolveSync: Resolve): Mappings {
    const sources: string[] = []
    const lines = library()
      .decodedMappings(map)
      .map((segments, line) =>
        segments.map(([column]): SourceMapSegment => {
          const original = this.original({ key: module.key, line: line + 1, column: column + 1 }, module, resolveSync)
          if (!original) return [column]
          if (!sources.includes(original.key)) sources.push(original.key)
          return [column, sources.indexOf(original.key), original.line - 1, original.column - 1]
        }),
      )
    const { encode } = require('@jridgewell/sourcemap-codec') as typeof import('@jridgewell/sourcemap-codec')
    return { sources, names: [], mappings: encode(lines) }
  }

  #layersOf(module: Edge): MapLayer[] {
    if (module.flags & Flag.Derived) return this.#askForLayers(module)
    const url = sourceMapUrl(new TextDecoder().decode(module.body))
    return url ? [{ url }] : []
  }

  /** Through the chain, so that a map is found wherever its module was, under the same confinement. */
  #fetch(url: string, module: Edge, resolveSync: Resolve): { key: string; json: string } {
    const { platform } = callFromEdge(null, module.name)
    const specifier = /^(\.{0,2}\/|[a-z][\w+.-]*:)/i.test(url) ? url : `./${url}`
    const { key, body } = resolveSync({
      referrer: module.key,
      specifier,
      platform,
      attributes: { type: 'bytes' },
    })
    return { key, json: new TextDecoder().decode(body) }
  }

  stepsOf(module: Edge, resolveSync: Resolve): Step[] {
    const { key } = module
    let steps = this.#steps.get(module)
    if (steps) return steps
    steps = []
    // Set first: an error made while a map is read may ask for a position in this very module.
    this.#steps.set(module, steps)
    try {
      for (const layer of this.#layersOf(module)) {
        const { key: base, json } =
          'url' in layer ? this.#fetch(layer.url, module, resolveSync) : { key, json: layer.json }
        steps.push(toStep(json, base.startsWith('data:') ? key : base, key))
      }
    } catch {
      // A map that is missing or damaged must not hide the error whose stack is being printed.
    }
    return steps
  }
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
    return URL.canParse(source, mapUrl) ? new URL(source, mapUrl).href : source
  })
  return { map, keys }
}
