// Draws the waterfall: a band for each thread. A loader thread's first row has its work, which is one call's at a time.
// Below that is a row for each depth of each lane, in which a call is a faint line for as long as it is open.
import { getOrInsert, groupBy } from '../../system/maps.ts'
import { endOf, lanesOf, type Period, type Span } from '../model.ts'
import { fileStart } from '../units.ts'
import { spanColour, trace } from './data.ts'

const rulerHeight = 24
const titleHeight = 20
const bandPadding = 6
const tallestRow = 17
const tallestCallRow = 6
/** Rows get thinner so that a band's calls keep to this. */
const rowsHeight = 36

const opacities = { solid: 1, awaiting: 0.55, open: 0.16 }

export interface Bar {
  span: Span
  start: number
  end: number
  look: keyof typeof opacities
}

interface Row {
  top: number
  height: number
  /** In the order in which they are painted. */
  bars: Bar[]
}

const barOf = (span: Span, look: Bar['look'], [start, end]: Period = [span.start, endOf(span)]): Bar => ({
  span,
  start,
  end,
  look,
})

const workOf = (span: Span): Bar[] =>
  span.event === 'start' ? [barOf(span, 'awaiting')] : span.ran.map((period) => barOf(span, 'solid', period))

function barsOf(span: Span): Bar[] {
  // The engine was free while it awaited an answer from the chain.
  if (span.event === 'request') return [barOf(span, span.outcome === 'early' && !span.error ? 'open' : 'solid')]
  return [barOf(span, span.error ? 'solid' : 'open'), ...span.paused.map((period) => barOf(span, 'awaiting', period))]
}

let bottom = rulerHeight
export const bands = lanesOf(trace.spans).map(([thread, lanes]) => {
  const top = bottom
  const rows: Row[] = []
  const add = (height: number, bars: Bar[]): void => {
    rows.push({ top: bottom, height, bars })
    bottom += height
  }
  const work = lanes.flat().flatMap(workOf)
  const calls = lanes.flatMap((lane) => [...groupBy(lane, (span) => span.depth).values()])
  const height = Math.min(work.length > 0 ? tallestCallRow : tallestRow, rowsHeight / calls.length)
  bottom += titleHeight
  if (work.length > 0)
    add(
      tallestRow + 2,
      work.sort((a, b) => a.start - b.start),
    )
  for (const spans of calls) add(height, spans.flatMap(barsOf))
  bottom = Math.round(bottom + bandPadding)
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
const narrowestBar = 0.2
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

  function paintRow({ top: exactTop, height, bars }: Row): void {
    // Rows that are thinner than a pixel share it, and so get no darker for being many.
    const [top, thickness] = height > 3 ? [Math.round(exactTop), Math.round(height) - 1] : [exactTop, height]
    const paintedTo = { solid: -1, awaiting: -1, open: -1 }
    for (const { span, start, end, look } of bars) {
      if (start > from + length || end < from) continue
      const isFaded = matches !== undefined && !matches.has(span.module)
      const isSingledOut = span.module === selected || span.error || (matches && !isFaded)
      const left = Math.max(0, xOf(start))
      // Work keeps close to its true width, or a loader that does little but often would seem busy.
      const leastWidth = isSingledOut || span.event === 'request' ? 1 : narrowestBar
      const right = Math.min(width, Math.max(xOf(end), left + leastWidth))
      // Thousands of bars may share a pixel.
      if (right - paintedTo[look] < narrowestBar / 2 && !isSingledOut) continue
      paintedTo[look] = right
      context.globalAlpha = opacities[look] * (isFaded ? 0.15 : 1)
      use(look === 'open' ? '--muted' : spanColour(span))
      context.fillRect(
        left,
        top,
        right - left - (right - left > 3 ? 0.5 : 0),
        span.error ? Math.max(2, thickness) : thickness,
      )
      context.globalAlpha = isFaded ? 0.15 : 1
      if (right - left > narrowestLabel && height >= 13) paintLabel(span, look, left, right, top + thickness / 2)
      if (span.module !== selected || look !== 'solid') continue
      use('--text')
      context.fillRect(left, top + thickness - 2, right - left, 2)
    }
    context.globalAlpha = 1
  }

  function paintLabel(span: Span, look: Bar['look'], left: number, right: number, middle: number): void {
    context.save()
    context.beginPath()
    context.rect(left, 0, right - left - 4, height)
    context.clip()
    use(look === 'solid' ? '--on-bar' : '--text')
    const label = span.event === 'start' ? `start ${span.loader}` : span.module.slice(fileStart(span.module))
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
    context.fillText(thread, 12, top + 11, width - 24)
    rows.forEach(paintRow)
  }
}
