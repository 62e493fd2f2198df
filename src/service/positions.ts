import type { SourceMap, SourceMapPayload, SourceMapping } from 'node:module'
import { callFromEdge } from '../protocol/call.ts'
import { Flag } from '../protocol/frames.ts'
import { type MapLayer, sourceMapUrl } from '../protocol/source-map.ts'
import type { Edge, ModuleMap } from './module-map.ts'
import type { LoaderService, Position } from './types.ts'

interface Step {
  readonly map: SourceMap
  /** What the map's sources are relative to. */
  readonly base: string
  readonly sources: ReadonlySet<string>
}

/** Follows a position back through every transform of a module. No map is read until a position in it is wanted. */
export class Positions {
  readonly #map: ModuleMap
  readonly #resolveSync: LoaderService['resolveSync']
  readonly #askForLayers: (module: Edge) => MapLayer[]
  readonly #steps = new Map<string, Step[]>()

  constructor(map: ModuleMap, resolveSync: LoaderService['resolveSync'], askForLayers: (module: Edge) => MapLayer[]) {
    this.#map = map
    this.#resolveSync = resolveSync
    this.#askForLayers = askForLayers
  }

  forget(keys: Iterable<string>): void {
    for (const key of keys) this.#steps.delete(key)
  }

  original(position: Position): Position | undefined {
    const module = this.#map.module(position.key)
    if (!module) return undefined
    let current: Position | undefined
    for (const { map, base, sources } of this.#stepsOf(module)) {
      // A tool that read its input's map has already led all the way back.
      if (current && current.key !== position.key && sources.has(current.key)) break
      const { line, column } = current ?? position
      const entry = map.findEntry(line - 1, column - 1)
      // The search runs on into earlier lines, which say nothing of this one.
      const found = 'originalLine' in entry && entry.generatedLine === line - 1 ? entry : firstOnLine(map, line - 1)
      if (!found) return current
      const key = sourceKey(found.originalSource, base, position.key)
      current = { key, line: found.originalLine + 1, column: found.originalColumn + 1 }
    }
    return current
  }

  #layersOf(module: Edge): MapLayer[] {
    if (module.flags & Flag.Derived) return this.#askForLayers(module)
    const url = sourceMapUrl(new TextDecoder().decode(module.body))
    return url ? [{ url }] : []
  }

  /** Through the chain, so that a map is found wherever its module was, under the same confinement. */
  #fetch(url: string, module: Edge): { key: string; json: string } {
    const { platform } = callFromEdge(null, module.name)
    const specifier = /^(\.{0,2}\/|[a-z][\w+.-]*:)/i.test(url) ? url : `./${url}`
    const { key, body } = this.#resolveSync({
      referrer: module.key,
      specifier,
      platform,
      attributes: { type: 'bytes' },
    })
    return { key, json: new TextDecoder().decode(body) }
  }

  #stepsOf(module: Edge): Step[] {
    const { key } = module
    let steps = this.#steps.get(key)
    if (steps) return steps
    steps = []
    // Set first: an error made while a map is read may ask for a position in this very module.
    this.#steps.set(key, steps)
    try {
      for (const layer of this.#layersOf(module)) {
        const { key: base, json } = 'url' in layer ? this.#fetch(layer.url, module) : { key, json: layer.json }
        steps.push(toStep(json, base.startsWith('data:') ? key : base, key))
      }
    } catch {
      // A map that is missing or damaged must not hide the error whose stack is being printed.
    }
    return steps
  }
}

function toStep(json: string, mapUrl: string, key: string): Step {
  const payload = JSON.parse(json) as SourceMapPayload
  const root = payload.sourceRoot ? payload.sourceRoot.replace(/\/?$/, '/') : ''
  const base = root && URL.canParse(root, mapUrl) ? new URL(root, mapUrl).href : mapUrl
  const sources = new Set(payload.sources?.map((source) => sourceKey(source, base, key)))
  return { map: new (process.getBuiltinModule('node:module').SourceMap)(payload), base, sources }
}

/** A position in the indentation belongs to the line's first code. */
function firstOnLine(map: SourceMap, line: number): SourceMapping | undefined {
  let first: SourceMapping | undefined
  for (let column = Number.MAX_SAFE_INTEGER; column >= 0; column = first.generatedColumn - 1) {
    const entry = map.findEntry(line, column)
    if (!('originalLine' in entry) || entry.generatedLine !== line) break
    first = entry
  }
  return first
}

/** Transforms often leave the source unnamed, and then it is the module itself. */
function sourceKey(source: string | null | undefined, base: string, key: string): string {
  if (!source || /^(unknown|<stdin>)$/.test(source)) return key
  return URL.canParse(source, base) ? new URL(source, base).href : source
}
