// A sortable list that has elements only for the rows in view.
import type { ModuleSummary } from '../model.ts'
import { duration, fileStart, size, whole } from '../units.ts'
import { loadingEnd, modules } from './data.ts'
import { button, byId, element, meter } from './elements.ts'
import { search } from './search.ts'

/** As in style.css. */
const rowHeight = 26

type Order = (a: ModuleSummary, b: ModuleSummary) => number

const slowestFirst: Order = (a, b) => b.own - a.own
const orders: Record<string, Order> = {
  Key: (a, b) => (a.name < b.name ? -1 : 1),
  When: (a, b) => a.start - b.start,
  Size: (a, b) => b.bytes - a.bytes,
  Waited: (a, b) => b.waited - a.waited,
  'In loaders': slowestFirst,
}

export function showList(select: (key: string) => void, reveal: (module: ModuleSummary) => void) {
  const list = byId('list')
  const rows = list.appendChild(element('div', 'rows'))
  let shown: ModuleSummary[] = []
  let closeness = new Map<ModuleSummary, number>()
  let order = slowestFirst
  let selected: string | undefined
  const selectedIndex = (): number => shown.findIndex(({ name }) => name === selected)

  list.onscroll = render
  list.onkeydown = followKey
  new ResizeObserver(render).observe(list)
  byId('columns').append(...Object.entries(orders).map(([label, order]) => button('heading', label, () => sort(order))))

  /** Returns the modules that the query finds. */
  function filter(query: string): readonly ModuleSummary[] {
    closeness = search(modules, query)
    shown = [...closeness.keys()]
    byId('matches').textContent = `${query ? `${whole(shown.length)} of ` : ''}${whole(modules.length)}`
    sort(order)
    return shown
  }

  function highlight(name: string): void {
    selected = name
    const top = selectedIndex() * rowHeight
    if (top >= 0) list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + rowHeight - list.clientHeight))
    render()
  }

  /** Moves the focus here, onto the first row. */
  function enter(): void {
    list.focus()
    if (shown[0]) select(shown[0].name)
  }

  function sort(chosen: Order): void {
    order = chosen
    const weight = (module: ModuleSummary): number =>
      3 * Number(closeness.get(module)) + Number(module.isFatal) + Number(module.hasFailed)
    shown.sort((a, b) => weight(b) - weight(a) || order(a, b))
    for (const heading of byId('columns').children) heading.ariaPressed = String(orders[heading.textContent] === order)
    list.scrollTop = 0
    render()
  }

  function followKey(event: KeyboardEvent): void {
    const index = selectedIndex()
    const page = Math.floor(list.clientHeight / rowHeight)
    const last = shown.length - 1
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: shown.length, Home: -last, Enter: 0 }
    const step: number | undefined = moves[event.key as keyof typeof moves]
    const module = step === undefined ? undefined : shown[Math.max(0, Math.min(last, index + step))]
    if (!module) return
    event.preventDefault()
    select(module.name)
    if (event.key === 'Enter') reveal(module)
  }

  function render(): void {
    const first = Math.floor(list.scrollTop / rowHeight)
    const visible = shown.slice(first, first + Math.ceil(list.clientHeight / rowHeight) + 1)
    rows.style.height = `${shown.length * rowHeight}px`
    rows.style.paddingTop = `${first * rowHeight}px`
    list.removeAttribute('aria-activedescendant')
    rows.replaceChildren(...visible.map((module, offset) => rowFor(module, first + offset)))
  }

  function rowFor(module: ModuleSummary, index: number): HTMLElement {
    const { name } = module
    const folderEnd = fileStart(name)
    const key = [element('span', 'hint', name.slice(0, folderEnd)), element('span', '', name.slice(folderEnd))]
    const row = element(
      'div',
      module.hasFailed ? 'row failed' : 'row',
      element('span', 'key', ...key),
      meter(module.start / loadingEnd, module.end / loadingEnd, module.hasFailed ? '--failed' : '--accent'),
      element('span', '', module.hasFailed ? 'failed' : size(module.bytes)),
      element('span', '', module.waited ? duration(module.waited) : '–'),
      element('span', '', duration(module.own)),
    )
    const isSelected = name === selected
    Object.assign(row, {
      id: `module-${index}`,
      title: name,
      role: 'option',
      ariaSelected: isSelected,
      ariaPosInSet: index + 1,
      ariaSetSize: shown.length,
    })
    row.onclick = () => select(name)
    if (isSelected) list.setAttribute('aria-activedescendant', row.id)
    return row
  }

  return { filter, highlight, enter }
}
