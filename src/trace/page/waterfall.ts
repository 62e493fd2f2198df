// The canvas's zooming, panning and pointing.
import type { Span } from '../model.ts'
import { duration } from '../units.ts'
import { actionOf, loadingEnd, resultOf } from './data.ts'
import { byId, element } from './elements.ts'
import { bands, paint, type Scene } from './painter.ts'

const shortestView = 20
const longestView = loadingEnd * 1.01
/** Pixels by which a pointer may miss a span, or move during a click. */
const slack = 3

const canvas = byId<HTMLCanvasElement>('waterfall')
const scene: Scene = { from: 0, length: longestView }
let frame = 0

export function showWaterfall(select: (key: string) => void): void {
  canvas.style.height = `${bands.at(-1)?.bottom}px`
  new ResizeObserver(() => update({})).observe(canvas)
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => update({}))
  followPointer(select)
  followKeys()
}

export function update(change: Partial<Scene>): void {
  Object.assign(scene, change)
  cancelAnimationFrame(frame)
  frame = requestAnimationFrame(() => paint(canvas, scene))
}

export function reveal({ start, end }: { start: number; end: number }): void {
  show(start - (end - start) * 0.1, (end - start) * 1.2)
  canvas.scrollIntoView({ block: 'nearest' })
}

function show(start: number, wanted: number): void {
  const length = Math.min(longestView, Math.max(shortestView, wanted))
  update({ from: Math.max(0, Math.min(longestView - length, start)), length })
}

/** `around` is the fraction of the width that stays in place. */
function zoom(factor: number, around = 0.5): void {
  const length = Math.max(shortestView, scene.length * factor)
  show(scene.from + (scene.length - length) * around, length)
}

const pan = (widths: number): void => show(scene.from + widths * scene.length, scene.length)

function followKeys(): void {
  const zoomIn = () => zoom(0.5)
  const zoomOut = () => zoom(2)
  const fit = () => show(0, longestView)
  byId('zoom-in').onclick = zoomIn
  byId('zoom-out').onclick = zoomOut
  byId('zoom-all').onclick = fit
  const keys: Record<string, () => void> = {
    '+': zoomIn,
    '=': zoomIn,
    '-': zoomOut,
    0: fit,
    ArrowLeft: () => pan(-0.2),
    ArrowRight: () => pan(0.2),
  }
  // On the whole page, since the wheel moves no focus.
  document.addEventListener('keydown', (event) => {
    const isOthers = event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLInputElement
    if (!isOthers) keys[event.key]?.()
  })
}

function followPointer(select: (module: string) => void): void {
  let press: { at: number; last: number } | undefined
  canvas.onwheel = (event) => {
    const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY)
    // With nothing left to zoom out to, the wheel scrolls the page.
    if (!isSideways && event.deltaY > 0 && scene.length === longestView) return
    event.preventDefault()
    if (isSideways) pan(event.deltaX / canvas.clientWidth)
    else zoom(Math.exp(event.deltaY / 400), event.offsetX / canvas.clientWidth)
  }
  canvas.onpointerdown = (event) => {
    press = { at: event.clientX, last: event.clientX }
    canvas.setPointerCapture(event.pointerId)
  }
  canvas.onpointermove = (event) => {
    describe(press ? undefined : spanAt(event), event)
    if (!press) return
    pan((press.last - event.clientX) / canvas.clientWidth)
    press.last = event.clientX
  }
  canvas.onpointerup = (event) => {
    const span = press && Math.abs(event.clientX - press.at) <= slack ? spanAt(event) : undefined
    if (span?.module) select(span.module)
  }
  canvas.onlostpointercapture = () => {
    press = undefined
  }
  canvas.onpointerleave = (event) => describe(undefined, event)
}

function spanAt({ offsetX, offsetY }: PointerEvent): Span | undefined {
  const perPixel = scene.length / canvas.clientWidth
  const time = scene.from + offsetX * perPixel
  const row = bands.flatMap((band) => band.rows).find(({ top, height }) => offsetY >= top && offsetY < top + height)
  const within = (margin: number) =>
    row?.bars.find(({ start, end }) => start - margin <= time && time <= end + margin)?.span
  return within(0) ?? within(slack * perPixel)
}

function describe(span: Span | undefined, { clientX, clientY }: PointerEvent): void {
  const tooltip = byId('tooltip')
  tooltip.hidden = !span
  if (!span) return
  const isCall = span.event === 'hook' || span.event === 'body'
  const own = isCall ? ` open, ${duration(span.own)} its own, ${duration(span.running)} running` : ''
  tooltip.replaceChildren(
    element('strong', '', span.module || span.loader),
    element('p', '', `${span.loader || 'engine'}: ${actionOf(span)}`),
    element('p', '', `${duration(span.duration)}${own}`),
    element('p', 'hint', resultOf(span)),
  )
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tooltip.offsetWidth - 12))}px`
  tooltip.style.top = `${Math.max(0, Math.min(clientY + 16, innerHeight - tooltip.offsetHeight))}px`
}
