import type { SourceMap, SourceMapPayload, SourceMapping } from 'node:module'
import type { MapLayer } from '../protocol/source-map.ts'
import type { Position } from './types.ts'

export interface MapSources {
  /** From the body of `key` back to its original. */
  layersOf(key: string): MapLayer[]
  /** The text of a map that a comment in `key` names, and its own URL. */
  fetch(url: string, key: string): { key: string; json: string }
}

interface Step {
  readonly map: SourceMap
  /** What the map's sources are relative to. */
  readonly base: string
  readonly sources: ReadonlySet<string>
}

/** Follows a position back through every transform of a module. No map is read until a position in it is wanted. */
export class Positions {
  readonly #sources: MapSources
  readonly #steps = new Map<string, Step[]>()

  constructor(sources: MapSources) {
    this.#sources = sources
  }

  original(position: Position): Position | undefined {
    let current: Position | undefined
    for (const { map, base, sources } of this.#stepsOf(position.key)) {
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

  #stepsOf(key: string): Step[] {
    let steps = this.#steps.get(key)
    if (steps) return steps
    steps = []
    // Set first: an error made while a map is read may ask for a position in this very module.
    this.#steps.set(key, steps)
    try {
      for (const layer of this.#sources.layersOf(key)) {
        const { key: base, json } = 'url' in layer ? this.#sources.fetch(layer.url, key) : { key, json: layer.json }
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
