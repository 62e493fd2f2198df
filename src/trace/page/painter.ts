// Draws the waterfall: a band for each thread, and in it a row for each depth of each lane.
import { getOrInsert, groupBy } from '../../system/maps.ts'
import { endOf, lanesOf, type Span } from '../model.ts'
import { spanColour, trace } from './data.ts'

const rulerHeight = 24
const titleHeight = 20
const bandPadding = 6
const tallestRow = 17
/** Rows get thinner so that a band keeps to this. */
const rowsHeight = 84

interface Row {
  top: number
  height: number
  /** By start. They do not overlap. */
  spans: Span[]
}

let bottom = rulerHeight
export const bands = lanesOf(trace.spans).map(([thread, lanes]) => {
  const top = bottom
  const contents = lanes.flatMap((lane) => [...groupBy(lane, (span) => span.depth).values()])
  const height = Math.min(tallestRow, rowsHeight / contents.length)
  const rows = contents.map((spans, index): Row => ({ top: top + titleHeight + index * height, height, spans }))
  bottom = Math.round(top + titleHeight + rows.length * height + bandPadding)
  return { thread, top, bottom, rows }
})

export interface Scene {
  /** The stretch of time that is shown. */
  from: number
  length: number
  selected?: string
  /** The modules that a search found. The rest fade. */
  matches?: ReadonlySet<string> | undefined
}

const tickSpacing = 110
const narrowestLabel = 36

export function paint(canvas: HTMLCanvasElement, { from, length, selected, matches }: Scene): void {
  const { clientWidth: width, clientHeight: height } = canvas
  canvas.width = width * devicePixelRatio
  canvas.height = height * devicePixelRatio
  const context = canvas.getContext('2d') as CanvasRenderingContext2D
  const style = getComputedStyle(canvas)
  const colours = new Map<string, string>()
  const scale = width / length
  const xOf = (time: number): number => (time - from) * scale

  function use(colour: string): void {
    context.fillStyle = getOrInsert(colours, colour, () => style.getPropertyValue(colour))
  }

  function paintRuler(): void {
    const least = tickSpacing / scale
    const power = 10 ** Math.floor(Math.log10(least))
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10)
    for (let time = Math.ceil(from / step) * step; time < from + length; time += step) {
      use('--line')
      context.fillRect(Math.round(xOf(time)), 0, 1, height)
      use('--muted')
      context.fillText(`${(time / 1000).toLocaleString('en')} ms`, xOf(time) + 6, rulerHeight / 2)
    }
  }

  function paintRow({ top: exactTop, height, spans }: Row): void {
    const top = Math.round(exactTop)
    const thickness = height > 3 ? height - 1 : Math.ceil(height)
    let paintedTo = -1
    for (const span of spans) {
      if (span.start > from + length) break
      if (endOf(span) < from) continue
      const left = Math.max(0, xOf(span.start))
      const right = Math.min(width, Math.max(xOf(endOf(span)), left + 1))
      const isFaded = matches !== undefined && !matches.has(span.module)
      const isSingledOut = span.module === selected || span.error || (matches && !isFaded)
      // Thousands of spans may share a pixel.
      if (right - paintedTo < 0.5 && !isSingledOut) continue
      paintedTo = right
      context.globalAlpha = isFaded ? 0.15 : 1
      use(spanColour(span))
      // The engine was free while it awaited this answer.
      if (span.outcome === 'chain') {
        context.fillRect(left, top + thickness / 2 - 1, right - left, 2)
        continue
      }
      context.fillRect(left, top, right - left - (right - left > 3 ? 0.5 : 0), thickness)
      if (right - left > narrowestLabel && height >= 13) paintLabel(span, left, right, top + thickness / 2)
      if (span.module !== selected) continue
      use('--text')
      context.fillRect(left, top + thickness - 1, right - left, height > 3 ? 3 : 1)
    }
    context.globalAlpha = 1
  }

  function paintLabel(span: Span, left: number, right: number, middle: number): void {
    context.save()
    context.beginPath()
    context.rect(left, 0, right - left - 4, height)
    context.clip()
    use('--on-bar')
    const label = span.event === 'start' ? `start ${span.loader}` : span.module.slice(span.module.lastIndexOf('/') + 1)
    context.fillText(label, left + 4, middle + 0.5)
    context.restore()
  }

  context.scale(devicePixelRatio, devicePixelRatio)
  context.textBaseline = 'middle'
  context.font = `11px ${style.fontFamily}`
  paintRuler()
  for (const { thread, top, rows } of bands) {
    use('--line')
    context.fillRect(0, top, width, 1)
    use('--text')
    context.fillText(thread, 12, top + 11)
    rows.forEach(paintRow)
  }
}
