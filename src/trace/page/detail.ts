// One module: who imported it, and what each loader did to it.
import { groupBy } from '../../system/maps.ts'
import { type ModuleSummary, type Span, total } from '../model.ts'
import { count, duration, size, whole } from '../units.ts'
import { actionOf, resultOf, spanColour, trace } from './data.ts'
import { button, byId, element, swatch } from './elements.ts'

/** A module may have thousands of importers. */
const firstImporters = 3
const itemsAtOnce = 50

type Group = [Span, ...Span[]]

export function showDetail(
  { name, spans, bytes, own, isFatal }: ModuleSummary,
  select: (key: string) => void,
  zoom: () => void,
): void {
  const imports = spans.filter((span) => span.isImport)
  const importers = groupBy(imports, (span) => span.referrer)
  const calls = spans.filter(({ event }) => event !== 'request')
  const steps = groupBy(calls, (span) => JSON.stringify([span.loader, actionOf(span), resultOf(span)]))
  const facts = [imports.find((span) => span.type)?.type, size(bytes), `${duration(own)} of the loaders' time`]
  const skipped = imports.find((span) => span.skipped)?.skipped
  const error = imports.find((span) => span.error)?.error ?? (isFatal && trace.failure)

  function importerItem(requests: Span[]): HTMLElement {
    // Node asks once for the key and again for the body. The one that took longer says more.
    const span = requests.reduce((longest, next) => (next.duration > longest.duration ? next : longest))
    const title = span.referrer ? button('link', span.referrer, () => follow(span.referrer)) : 'The engine itself'
    return item(title, span.duration, span.specifier, span)
  }

  function follow(referrer: string): void {
    select(referrer)
    byId('detail').querySelector('button')?.focus()
  }

  byId('detail').replaceChildren(
    element('div', 'bar', element('h2', 'name', name), button('', 'Zoom to', zoom)),
    element(
      'div',
      'scroller',
      element('p', 'hint', facts.filter(Boolean).join(' · ')),
      error ? element('p', 'failed', error) : '',
      element('h3', '', importers.has('') ? 'Imported by' : `Imported by ${count(importers.size, 'module')}`),
      growingList('importers', [...importers.values()], importerItem, firstImporters),
      element('h3', '', 'What the loaders did'),
      growingList('steps', [...steps.values()], stepItem, itemsAtOnce),
      skipped ? element('p', 'hint', `Skipped by a filter: ${skipped}`) : '',
    ),
  )
}

/** A loader's calls that did the same. */
function stepItem(calls: Group): HTMLElement {
  const [span] = calls
  const action = calls.length > 1 ? `${actionOf(span)} ×${whole(calls.length)}` : actionOf(span)
  return item(element('span', '', swatch(spanColour(span)), span.loader), total(calls, 'own'), action, span)
}

function item(title: Node | string, time: number, action: string, span: Span): HTMLElement {
  const outcome = element('span', span.error ? 'failed' : 'hint', resultOf(span))
  const words = element('div', '', title, element('code', '', action), outcome)
  return element('li', '', words, element('span', 'time', duration(time)))
}

function growingList(className: string, items: Group[], toItem: (item: Group) => Node, atFirst: number): HTMLElement {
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
