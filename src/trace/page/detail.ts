// One module: who imported it, and what each loader did to it.
import type { ModuleSummary, Span } from '../model.ts'
import { count, duration, size, whole } from '../units.ts'
import type { ListActions } from './module-list.ts'
import { actionOf, button, byId, element, type Palette, resultOf, spanColour, swatch } from './parts.ts'

/** A module may have thousands of importers. */
const firstImporters = 3
const itemsAtOnce = 50

/** A loader's calls that did the same. */
interface Step {
  span: Span
  calls: number
  share: number
}

export function showDetail(module: ModuleSummary, palette: Palette, actions: ListActions): void {
  const imports = module.spans.filter((span) => span.isImport)
  const importers = new Map<string, Span>()
  for (const span of imports) {
    // Node asks once for the key and again for the body. The one that took longer says more.
    const known = importers.get(span.referrer)
    if (!known || span.duration > known.duration) importers.set(span.referrer, span)
  }
  const steps = stepsOf(module.spans)
  const facts = [
    imports.find((span) => span.type)?.type,
    size(module.bytes),
    `${duration(module.own)} of the loaders' time`,
  ]
  const error = imports.find((span) => span.error)?.error

  const importerItem = (span: Span): HTMLElement =>
    item(
      span.referrer ? button('link', span.referrer, () => follow(span.referrer)) : 'The engine itself',
      duration(span.duration),
      span.specifier,
      span,
    )
  const stepItem = ({ span, calls, share }: Step): HTMLElement => {
    const action = calls > 1 ? `${actionOf(span)} ×${whole(calls)}` : actionOf(span)
    return item(element('span', '', swatch(spanColour(palette, span)), span.loader), duration(share), action, span)
  }

  function follow(referrer: string): void {
    actions.select(referrer)
    byId('detail').querySelector('button')?.focus()
  }

  byId('detail').replaceChildren(
    element(
      'div',
      'bar',
      element('h2', 'name', module.name),
      button('', 'Zoom to', () => actions.reveal(module)),
    ),
    element(
      'div',
      'scroller',
      element('p', 'hint', facts.filter(Boolean).join(' · ')),
      error ? element('p', 'failed', error) : '',
      element('h3', '', importers.has('') ? 'Imported by' : `Imported by ${count(importers.size, 'module')}`),
      growingList('importers', [...importers.values()], importerItem, firstImporters),
      element('h3', '', 'What the loaders did'),
      growingList('steps', steps, stepItem, itemsAtOnce),
    ),
  )
}

function stepsOf(spans: readonly Span[]): Step[] {
  const steps = new Map<string, Step>()
  for (const span of spans) {
    if (span.event === 'request') continue
    const identity = JSON.stringify([span.loader, actionOf(span), resultOf(span)])
    const step = steps.get(identity) ?? { span, calls: 0, share: 0 }
    step.calls++
    step.share += span.share
    steps.set(identity, step)
  }
  return [...steps.values()]
}

function item(title: Node | string, time: string, action: string, span: Span): HTMLElement {
  const outcome = element('span', span.error ? 'failed' : 'hint', resultOf(span))
  return element(
    'li',
    '',
    element('div', '', title, element('code', '', action), outcome),
    element('span', 'time', time),
  )
}

function growingList<Item>(
  className: string,
  items: readonly Item[],
  toItem: (item: Item) => HTMLElement,
  atFirst: number,
): HTMLElement {
  const list = element('ul', className)
  const more = button('more', '', () => grow(itemsAtOnce))
  function grow(by: number): void {
    list.append(...items.slice(list.children.length, list.children.length + by).map(toItem))
    const left = items.length - list.children.length
    more.hidden = left === 0
    more.textContent = `Show more (${whole(left)} left)`
  }
  grow(atFirst)
  return element('div', '', list, more)
}
