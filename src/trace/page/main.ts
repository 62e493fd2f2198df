import { endOf, unpack } from '../model.ts'
import { summarise } from '../summary.ts'
import { showDetail } from './detail.ts'
import { byId } from './dom.ts'
import { type ListActions, ModuleList } from './module-list.ts'
import { showOverview } from './overview.ts'
import { Palette } from './palette.ts'
import { Waterfall } from './waterfall.ts'

const trace = unpack(JSON.parse(byId('trace').textContent))
const summary = summarise(trace.spans)
const modules = new Map(summary.modules.map((module) => [module.name, module]))
const palette = new Palette(summary.loaders.map(({ name }) => name))
// A program may run on long after its last import.
const loadingEnd = trace.spans.reduce((end, span) => Math.max(end, endOf(span)), 1000)

const actions: ListActions = {
  select(name) {
    const module = modules.get(name)
    if (!module) return
    list.highlight(name)
    waterfall.update({ selected: name })
    showDetail(module, palette, actions)
  },
  reveal: ({ start, end }) => waterfall.reveal(start, end),
}
const waterfall = new Waterfall(trace.spans, palette, loadingEnd, actions.select)
const list = new ModuleList(summary.modules, loadingEnd, actions)

const search = byId<HTMLInputElement>('search')
search.oninput = () => {
  const found = list.filter(search.value)
  waterfall.update({ matches: search.value ? new Set(found.map(({ name }) => name)) : undefined })
}
search.onkeydown = (event) => {
  if (event.key !== 'Enter' && event.key !== 'ArrowDown') return
  event.preventDefault()
  list.enter()
}
document.onkeydown = (event) => {
  if (event.key !== '/' || event.target === search) return
  event.preventDefault()
  search.select()
}

showOverview(trace, summary, palette)
const [first] = list.filter('')
if (first) actions.select(first.name)
