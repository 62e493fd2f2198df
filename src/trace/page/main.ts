import { endOf, type Summary, summarise, type Trace, unpack } from '../model.ts'
import { count, duration, percent, size, whole } from '../units.ts'
import { showDetail } from './detail.ts'
import { type ListActions, ModuleList } from './module-list.ts'
import { byId, element, loaderColour, meter, swatch } from './parts.ts'
import { Waterfall } from './waterfall.ts'

const trace = unpack(JSON.parse(byId('trace').textContent))
const summary = summarise(trace.spans)
const modules = new Map(summary.modules.map((module) => [module.name, module]))
const palette = summary.loaders.map(({ name }) => name)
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

document.title = `${trace.entry} · loadline trace`
byId('entry').textContent = trace.entry
showFigures(trace, summary)
showLoaders(summary)
const [first] = list.filter('')
if (first) actions.select(first.name)

function showLoaders(summary: Summary): void {
  const legend = [
    ['--blocked', 'engine blocked'],
    ['--ready', 'not blocked'],
    ...summary.loaders.map(({ name }) => [loaderColour(palette, name), name]),
  ] as [string, string][]
  byId('legend').append(...legend.map(([colour, label]) => element('li', '', swatch(colour), label)))

  const slowest = summary.loaders[0]?.own || 1
  const rows = summary.loaders.map(({ name, hooks, own, times }) => [
    name,
    meter(0, own / slowest, loaderColour(palette, name)),
    whole(hooks),
    ...[times.start, times.hook, times.body, own].map((time) => (time ? duration(time) : '–')),
  ])
  byId('loader-rows').append(...rows.map((cells) => element('tr', '', ...cells.map((cell) => element('td', '', cell)))))
}

function showFigures({ total, engine }: Trace, { modules, blocked, outcomes }: Summary): void {
  const { prefetch = 0, chain = 0, blocked: waits = 0, hit = 0, miss = 0 } = outcomes
  const fresh = prefetch + chain + waits
  const bytes = modules.reduce((sum, module) => sum + Math.max(0, module.bytes), 0)
  const failures = modules.filter((module) => module.hasFailed).length
  const figures = [
    ['Total', duration(total), `on ${engine}`],
    ['Engine blocked', duration(blocked), `${percent(blocked, total)}, in ${count(waits, 'wait')}`],
    ['Modules', whole(modules.length), failures ? `${whole(failures)} failed` : size(bytes)],
    ['Prefetch hits', percent(prefetch, fresh), `${whole(prefetch)} of ${count(fresh, 'new request')}`],
    ['Cache hits', percent(hit, hit + miss), hit + miss ? `${whole(hit)} of ${whole(hit + miss)}` : 'cache not used'],
  ] as const
  for (const [label, value, note] of figures) {
    byId('figures').append(
      element('div', '', element('dt', '', label), element('dd', 'value', value), element('dd', 'hint', note)),
    )
  }
}
