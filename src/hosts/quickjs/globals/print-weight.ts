// The memory that Node needs to lay out a snapshot. It can be far more than the snapshot's own, since an object is
// printed once for each way that leads to it, and a table has a cell for every row and column.
import { getOrInsert } from '../../../system/maps.ts'
import type { Budget } from '../budget.ts'
import { asCount, asList, asRecord } from './arguments.ts'

/** Bytes for each line or cell, and for each character, with the copies that are made on the way. */
const lineWeight = 160
const characterWeight = 4
/** The characters of the longest number. */
const numberWidth = 25

/** The options of `util.inspect` that decide how much it prints. */
export interface Layout {
  depth: number
  maxArrayLength: number
  breakLength: number
}

export const usualLayout: Layout = { depth: 2, maxArrayLength: 100, breakLength: 80 }
const cellLayout: Layout = { ...usualLayout, depth: 0, maxArrayLength: 3 }

type Property = [key: unknown, value: unknown]

/** What an object prints by itself, and the objects in it. */
interface Outline {
  kind: unknown
  contents: unknown[]
  properties: Property[]
  characters: number
  /** The characters that remain of it past the last level. */
  stub: number
  lines: number
  /** Further lines, of which `maxArrayLength` are shown. A snapshot need not hold them to have them printed. */
  items: number
  widest: number
  members: number[]
}

/** Ends the guest as soon as what it prints would take more than its budget. */
export class PrintWeight {
  readonly values: unknown[]
  #bytes = 0
  readonly #budget: Budget
  readonly #objects: unknown[]
  readonly #outlines = new Map<number, Outline>()
  /** The objects that are being printed. Node shows another way to one of these as circular. */
  readonly #open = new Set<number>()

  constructor(snapshot: unknown, budget: Budget) {
    const { values, objects = [] } = asRecord(snapshot)
    this.values = asList(values)
    this.#objects = asList(objects)
    this.#budget = budget
  }

  /** Adds a value as `util.inspect` shows it, and gives its characters. */
  add(value: unknown, layout: Layout): number {
    const index = indexOf(value)
    return index === undefined ? this.#spend(linesOf(value), widthOf(value)) : this.#addObject(index, layout, 0)
  }

  /** Adds the first value as `console.table` shows it, with the second as its columns. */
  addTable(): void {
    const [table, chosen] = this.values.map((value) => this.#outlineOf(value))
    if (!table) return
    const widths = new Map<unknown, number>()
    /** Of the columns for indices, keys and plain values, and of those for a typed array's items. */
    let plainWidth = numberWidth
    let itemColumns = 0
    for (const item of table.contents) plainWidth = Math.max(plainWidth, this.add(item, cellLayout))
    for (const [key, value] of table.properties) {
      const row = this.#outlineOf(value)
      plainWidth = Math.max(plainWidth, widthOf(key), row ? 0 : this.add(value, cellLayout))
      itemColumns = Math.max(itemColumns, row && row.kind !== 'Map' && row.kind !== 'Set' ? row.items : 0)
      for (const [name, cell] of row?.properties ?? []) {
        widths.set(name, Math.max(widths.get(name) ?? widthOf(name), this.add(cell, cellLayout)))
      }
    }
    const columns = chosen?.properties.map(([, name]) => this.add(name, cellLayout) + (widths.get(name) ?? 0)) ?? [
      ...widths.values(),
    ]
    // Node reads a column's name as text, which for an array may be any length.
    if (chosen?.members.length) throw new TypeError('The columns of a table must be named by strings or numbers')
    const rows = table.properties.length + table.items + 4
    const width = columns.reduce((sum, one) => sum + one, 3 * plainWidth + itemColumns * numberWidth)
    this.#spend(rows * (columns.length + itemColumns + 3), rows * width)
  }

  #addObject(index: number, layout: Layout, level: number): number {
    if (this.#open.has(index)) return 0
    const { kind, characters, stub, lines, items, members, ...outline } = this.#outlineAt(index)
    // What an object asks to be shown as stands in its place.
    const below = kind === 'Custom' ? level : level + 1
    if (level > layout.depth && below > level) return this.#spend(kind === 'Error' ? lines : 0, stub)
    const shown = lines + Math.min(items, layout.maxArrayLength)
    let total = this.#spend(shown, characters + 2 * level * shown)
    let { widest } = outline
    this.#open.add(index)
    for (const member of members) {
      const width = this.#addObject(member, layout, below)
      total += width
      widest = Math.max(widest, width)
    }
    this.#open.delete(index)
    // An array's items may be set in columns, as wide as the widest.
    return total + this.#spend(0, kind === 'Array' ? shown * Math.min(widest, shown, layout.breakLength / 3) : 0)
  }

  #outlineOf(value: unknown): Outline | undefined {
    const index = indexOf(value)
    return index === undefined ? undefined : this.#outlineAt(index)
  }

  #outlineAt(index: number): Outline {
    return getOrInsert(this.#outlines, index, () => outlineOf(asRecord(this.#objects[index])))
  }

  #spend(lines: number, characters: number): number {
    this.#bytes += lines * lineWeight + characters * characterWeight
    this.#budget.afford(this.#bytes, 'print a value')
    return characters
  }
}

function outlineOf(object: Record<string, unknown>): Outline {
  const { kind, className, tag = '' } = object
  const contents = asList(object.contents)
  const properties = asList(object.properties).map((property) => asList(property) as Property)
  const name = widthOf(className) + widthOf(tag)
  const outline: Outline = {
    kind,
    contents,
    properties,
    characters: name,
    stub: name,
    lines: 0,
    items: 0,
    widest: 0,
    members: [],
  }
  const add = (value: unknown, label = 0): void => {
    const index = indexOf(value)
    if (index !== undefined) outline.members.push(index)
    const width = label + widthOf(value)
    outline.characters += width
    outline.widest = Math.max(outline.widest, width)
    outline.lines += linesOf(value)
  }
  for (const item of contents) add(item)
  if (kind === 'Map' || kind === 'Set') outline.items = contents.length
  else outline.stub = outline.characters
  outline.lines -= outline.items
  for (const [key, value] of properties) add(value, widthOf(key))
  if (kind === 'Error') outline.stub = outline.characters
  if (kind === 'TypedArray' || kind === 'ArrayBuffer') outline.items = asCount(contents[kind === 'TypedArray' ? 1 : 0])
  if (kind === 'Boxed') outline.items = outline.characters
  // Node lists every index of a boxed string, and of a typed array that it does not know as one, at any level.
  if (kind === 'Boxed' || (kind === 'TypedArray' && !className))
    outline.stub += (outline.items * lineWeight) / characterWeight
  outline.characters = Math.max(outline.characters, outline.stub)
  return outline
}

export const indexOf = (value: unknown): number | undefined =>
  typeof value === 'object' && value !== null && 'object' in value ? asCount(value.object) : undefined

const widthOf = (value: unknown): number => JSON.stringify(value ?? null).length

export function linesOf(value: unknown): number {
  if (typeof value !== 'string') return 1
  let lines = 1
  for (let at = value.indexOf('\n'); at >= 0; at = value.indexOf('\n', at + 1)) lines++
  return lines
}
