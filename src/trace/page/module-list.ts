// A sortable list that has elements only for the rows in view.
import type { ModuleSummary } from '../model.ts'
import { duration, size, whole } from '../units.ts'
import { button, byId, element, meter } from './parts.ts'

/** As in style.css. */
const rowHeight = 26

type Order = (a: ModuleSummary, b: ModuleSummary) => number

const slowestFirst: Order = (a, b) => b.own - a.own
const orders: Record<string, Order> = {
  Key: (a, b) => (a.name < b.name ? -1 : 1),
  When: (a, b) => a.start - b.start,
  Size: (a, b) => b.bytes - a.bytes,
  Blocked: (a, b) => b.blocked - a.blocked,
  'In loaders': slowestFirst,
}

export interface ListActions {
  select(module: string): void
  reveal(module: ModuleSummary): void
}

export class ModuleList {
  readonly #list = byId('list')
  readonly #rows = element('div', 'rows')
  readonly #all: readonly ModuleSummary[]
  readonly #end: number
  readonly #actions: ListActions
  #shown: ModuleSummary[] = []
  #order = slowestFirst
  #selected: string | undefined

  constructor(modules: readonly ModuleSummary[], end: number, actions: ListActions) {
    this.#all = modules
    this.#end = end
    this.#actions = actions
    this.#list.append(this.#rows)
    this.#list.onscroll = () => this.#render()
    this.#list.onkeydown = (event) => this.#followKey(event)
    new ResizeObserver(() => this.#render()).observe(this.#list)
    byId('columns').append(
      ...Object.entries(orders).map(([label, order]) => button('', label, () => this.#sort(order))),
    )
  }

  /** Returns the modules whose keys hold every word of the query. */
  filter(query: string): readonly ModuleSummary[] {
    const words = query.toLowerCase().split(/\s+/)
    this.#shown = this.#all.filter(({ name }) => words.every((word) => name.toLowerCase().includes(word)))
    byId('matches').textContent = `${query ? `${whole(this.#shown.length)} of ` : ''}${whole(this.#all.length)}`
    this.#sort(this.#order)
    return this.#shown
  }

  highlight(name: string): void {
    this.#selected = name
    const list = this.#list
    const top = this.#selectedIndex() * rowHeight
    if (top >= 0) list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + rowHeight - list.clientHeight))
    this.#render()
  }

  /** Moves the focus here, onto the first row. */
  enter(): void {
    this.#list.focus()
    if (this.#shown[0]) this.#actions.select(this.#shown[0].name)
  }

  #selectedIndex(): number {
    return this.#shown.findIndex(({ name }) => name === this.#selected)
  }

  #sort(order: Order): void {
    this.#order = order
    this.#shown.sort((a, b) => Number(b.hasFailed) - Number(a.hasFailed) || order(a, b))
    for (const heading of byId('columns').children) heading.ariaPressed = String(orders[heading.textContent] === order)
    this.#list.scrollTop = 0
    this.#render()
  }

  #followKey(event: KeyboardEvent): void {
    const index = this.#selectedIndex()
    const page = Math.floor(this.#list.clientHeight / rowHeight)
    const all = this.#shown.length
    const steps: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: all,
      Home: -all,
      Enter: 0,
    }
    const step = steps[event.key]
    const module = step === undefined ? undefined : this.#shown[Math.max(0, Math.min(all - 1, index + step))]
    if (!module) return
    event.preventDefault()
    this.#actions.select(module.name)
    if (event.key === 'Enter') this.#actions.reveal(module)
  }

  #render(): void {
    const list = this.#list
    const first = Math.floor(list.scrollTop / rowHeight)
    const visible = this.#shown.slice(first, first + Math.ceil(list.clientHeight / rowHeight) + 1)
    this.#rows.style.height = `${this.#shown.length * rowHeight}px`
    this.#rows.style.paddingTop = `${first * rowHeight}px`
    list.removeAttribute('aria-activedescendant')
    this.#rows.replaceChildren(...visible.map((module, offset) => this.#rowFor(module, first + offset)))
  }

  #rowFor(module: ModuleSummary, index: number): HTMLElement {
    const { name } = module
    const folderEnd = name.lastIndexOf('/', name.length - 2) + 1
    const row = element(
      'div',
      module.hasFailed ? 'row failed' : 'row',
      element(
        'span',
        'key',
        element('span', 'hint', name.slice(0, folderEnd)),
        element('span', '', name.slice(folderEnd)),
      ),
      meter(module.start / this.#end, module.end / this.#end, module.hasFailed ? '--failed' : '--accent'),
      element('span', '', module.hasFailed ? 'failed' : size(module.bytes)),
      element('span', '', module.blocked ? duration(module.blocked) : '–'),
      element('span', '', duration(module.own)),
    )
    const isSelected = name === this.#selected
    Object.assign(row, {
      id: `module-${index}`,
      title: name,
      role: 'option',
      ariaSelected: isSelected,
      ariaPosInSet: index + 1,
      ariaSetSize: this.#shown.length,
    })
    row.onclick = () => this.#actions.select(name)
    if (isSelected) this.#list.setAttribute('aria-activedescendant', row.id)
    return row
  }
}
