// The canvas's zooming, panning and pointing.
import { endOf, type Span } from '../model.ts'
import { duration } from '../units.ts'
import { layOut, paint, type Scene } from './painter.ts'
import { actionOf, byId, element, type Palette, resultOf } from './parts.ts'

const shortestView = 20
/** Pixels by which a pointer may miss a span, or move during a click. */
const slack = 3

export class Waterfall {
  readonly #canvas = byId<HTMLCanvasElement>('waterfall')
  readonly #tooltip = byId('tooltip')
  readonly #scene: Scene
  readonly #end: number
  #frame = 0

  constructor(spans: readonly Span[], palette: Palette, end: number, select: (module: string) => void) {
    const bands = layOut(spans)
    this.#end = end * 1.01
    this.#scene = { bands, palette, view: { from: 0, to: this.#end }, selected: undefined, matches: undefined }
    this.#canvas.style.height = `${bands.at(-1)?.bottom}px`
    new ResizeObserver(() => this.update({})).observe(this.#canvas)
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.update({}))
    this.#followPointer(select)
    this.#followKeys()
  }

  update(change: Partial<Scene>): void {
    Object.assign(this.#scene, change)
    cancelAnimationFrame(this.#frame)
    this.#frame = requestAnimationFrame(() => paint(this.#canvas, this.#scene))
  }

  reveal(start: number, end: number): void {
    this.#show(start - (end - start) * 0.1, (end - start) * 1.2)
    this.#canvas.scrollIntoView({ block: 'nearest' })
  }

  get #length(): number {
    return this.#scene.view.to - this.#scene.view.from
  }

  #show(start: number, wanted: number): void {
    const length = Math.min(this.#end, Math.max(shortestView, wanted))
    const from = Math.max(0, Math.min(this.#end - length, start))
    this.update({ view: { from, to: from + length } })
  }

  /** `around` is the fraction of the width that stays in place. */
  #zoom(factor: number, around = 0.5): void {
    const length = Math.max(shortestView, this.#length * factor)
    this.#show(this.#scene.view.from + (this.#length - length) * around, length)
  }

  #pan(widths: number): void {
    this.#show(this.#scene.view.from + widths * this.#length, this.#length)
  }

  #followKeys(): void {
    const zoomIn = () => this.#zoom(0.5)
    const zoomOut = () => this.#zoom(2)
    const fit = () => this.#show(0, this.#end)
    byId('zoom-in').onclick = zoomIn
    byId('zoom-out').onclick = zoomOut
    byId('zoom-all').onclick = fit
    const keys: Record<string, () => void> = {
      '+': zoomIn,
      '=': zoomIn,
      '-': zoomOut,
      0: fit,
      ArrowLeft: () => this.#pan(-0.2),
      ArrowRight: () => this.#pan(0.2),
    }
    this.#canvas.onkeydown = (event) => {
      if (!(event.ctrlKey || event.metaKey || event.altKey)) keys[event.key]?.()
    }
  }

  #followPointer(select: (module: string) => void): void {
    const canvas = this.#canvas
    let press: { at: number; last: number } | undefined
    canvas.onwheel = (event) => {
      event.preventDefault()
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.#pan(event.deltaX / canvas.clientWidth)
      else this.#zoom(Math.exp(event.deltaY / 400), event.offsetX / canvas.clientWidth)
    }
    canvas.onpointerdown = (event) => {
      press = { at: event.clientX, last: event.clientX }
      canvas.setPointerCapture(event.pointerId)
    }
    canvas.onpointermove = (event) => {
      this.#describe(press ? undefined : this.#spanAt(event), event)
      if (!press) return
      this.#pan((press.last - event.clientX) / canvas.clientWidth)
      press.last = event.clientX
    }
    canvas.onpointerup = (event) => {
      const span = press && Math.abs(event.clientX - press.at) <= slack ? this.#spanAt(event) : undefined
      if (span?.module) select(span.module)
    }
    canvas.onlostpointercapture = () => {
      press = undefined
    }
    canvas.onpointerleave = (event) => this.#describe(undefined, event)
  }

  #spanAt({ offsetX, offsetY }: PointerEvent): Span | undefined {
    const perPixel = this.#length / this.#canvas.clientWidth
    const time = this.#scene.view.from + offsetX * perPixel
    const row = this.#scene.bands
      .flatMap((band) => band.rows)
      .find(({ top, height }) => offsetY >= top && offsetY < top + height)
    const within = (margin: number) =>
      row?.spans.find((span) => span.start - margin <= time && time <= endOf(span) + margin)
    return within(0) ?? within(slack * perPixel)
  }

  #describe(span: Span | undefined, { clientX, clientY }: PointerEvent): void {
    const tooltip = this.#tooltip
    tooltip.hidden = !span
    if (!span) return
    const own = span.own < span.duration ? `, ${duration(span.own)} its own` : ''
    tooltip.replaceChildren(
      element('strong', '', span.module || span.loader),
      element('p', '', `${span.loader || 'engine'}: ${actionOf(span)}`),
      element('p', '', `${duration(span.duration)}${own}`),
      element('p', 'hint', resultOf(span)),
    )
    tooltip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tooltip.offsetWidth - 12))}px`
    tooltip.style.top = `${clientY + 16}px`
  }
}
