// What the page's panels are made of: elements, and each span's colour and words.
import type { Outcome, Span } from '../model.ts'
import { size } from '../units.ts'

type Child = Node | string

export const byId = <Found extends HTMLElement = HTMLElement>(id: string): Found => document.getElementById(id) as Found

/** Strings become text nodes, so nothing from the trace is ever parsed as HTML. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag)
  if (className) made.className = className
  made.append(...children)
  return made
}

export function button(className: string, label: string, action: () => void): HTMLButtonElement {
  const made = element('button', className, label)
  made.addEventListener('click', action)
  return made
}

/** A track with a bar from `from` to `to`, both fractions of its width. */
export function meter(from: number, to: number, colour: string): HTMLElement {
  const bar = element('i', '')
  Object.assign(bar.style, { left: `${100 * from}%`, width: `${100 * (to - from)}%`, background: `var(${colour})` })
  return element('span', 'meter', bar)
}

export function swatch(colour: string): HTMLElement {
  const made = element('i', 'swatch')
  made.style.background = `var(${colour})`
  return made
}

/** As many as style.css defines. */
const loaderColours = 6

/** The loaders' names, in the order in which they take the style sheet's colours. */
export type Palette = readonly string[]

export const loaderColour = (palette: Palette, name: string): string =>
  `--loader-${palette.indexOf(name) % loaderColours}`

export function spanColour(palette: Palette, span: Span): string {
  if (span.error) return '--failed'
  if (span.event !== 'request') return loaderColour(palette, span.loader)
  return span.outcome === 'blocked' ? '--blocked' : '--ready'
}

const outcomes: Record<Outcome, string> = {
  blocked: 'blocked the engine',
  chain: 'answered by the chain',
  prefetch: 'prefetch hit',
  map: 'already known',
  passed: 'passed the body on',
  own: 'gave its own body',
  none: 'gave no body',
  hit: 'cache hit',
  miss: 'cache miss',
  '': '',
}

const prefetches: Record<Span['prefetch'], string> = {
  ahead: 'prefetched',
  unasked: 'prefetched, not asked for',
  '': '',
}

export function actionOf({ event, specifier, key, module }: Span): string {
  if (event === 'start') return 'start'
  if (event === 'body') return key === module ? 'body' : `body of ${key}`
  return `${event === 'hook' ? 'resolve' : 'request'} ${specifier}${key && key !== module ? ` → ${key}` : ''}`
}

export const resultOf = (span: Span): string =>
  span.error ||
  [outcomes[span.outcome], span.event === 'body' && size(span.bytes), prefetches[span.prefetch]]
    .filter(Boolean)
    .join(' · ')
