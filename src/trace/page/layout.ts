// Where each span lies vertically: a band for each thread, and in it a row for each depth of each lane.
import type { Span } from '../model.ts'

export const rulerHeight = 24
const titleHeight = 20
const bandPadding = 6
const tallestRow = 17
/** Rows get thinner so that a band keeps to this. */
const rowsHeight = 84

export interface Band {
  thread: string
  top: number
  bottom: number
  rows: Row[]
}

export interface Row {
  top: number
  height: number
  /** By start. They do not overlap. */
  spans: Span[]
}

export function layOut(spans: readonly Span[]): Band[] {
  const threads = new Map<string, Span[][][]>([['engine', []]])
  for (const span of spans) {
    const lanes = threads.get(span.thread) ?? []
    const depths = lanes[span.lane] ?? []
    const row = depths[span.depth] ?? []
    row.push(span)
    depths[span.depth] = row
    lanes[span.lane] = depths
    threads.set(span.thread, lanes)
  }
  let bottom = rulerHeight
  return Array.from(threads, ([thread, lanes]) => {
    const top = bottom
    const contents = lanes.flat()
    const height = Math.min(tallestRow, rowsHeight / contents.length)
    const rows = contents.map((spans, index) => ({ top: top + titleHeight + index * height, height, spans }))
    bottom = Math.round(top + titleHeight + rows.length * height + bandPadding)
    return { thread, top, bottom, rows }
  })
}
