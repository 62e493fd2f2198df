import { isWait, type Span, timeWaited, total } from '../model.ts'
import { count, duration, percent, size, whole } from '../units.ts'
import { loaderColour, loaders, modules, trace } from './data.ts'
import { showDetail } from './detail.ts'
import { byId, element, meter, swatch } from './elements.ts'
import { showList } from './module-list.ts'
import { reveal, showWaterfall, update } from './waterfall.ts'

const list = showList(select, reveal)

function select(name: string): void {
  const module = modules.find((module) => module.name === name)
  if (!module) return
  list.highlight(name)
  update({ selected: name })
  showDetail(module, select, () => reveal(module))
}

const search = byId<HTMLInputElement>('search')
search.oninput = () => {
  const found = list.filter(search.value)
  update({ matches: search.value ? new Set(found.map(({ name }) => name)) : undefined })
}
search.onkeydown = (event) => {
  if (event.key !== 'Enter' && event.key !== 'ArrowDown') return
  event.preventDefault()
  list.enter()
}
document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target === search) return
  event.preventDefault()
  search.select()
})

document.title = `${trace.entry} · loadline trace`
byId('entry').textContent = trace.entry
showWaterfall(select)
showFigures()
showEnding()
showLoaders()
const [first] = list.filter('')
if (first) select(first.name)

function showLoaders(): void {
  const labels = [...byId('loader-columns').children].map((heading) => heading.textContent)
  for (const { name, spans, elapsed } of loaders) {
    const of = (kind: Span['event']) => spans.filter(({ event }) => event === kind)
    const calls = [...of('hook'), ...of('body')]
    const owns = [of('start'), of('hook'), of('body')].map((some) => total(some, 'own'))
    const times = [...owns, total(calls, 'running'), elapsed].map((time) => (time ? duration(time) : '–'))
    const title = element('span', '', swatch(loaderColour(name)), name)
    const bar = meter(0, elapsed / (loaders[0]?.elapsed || 1), loaderColour(name))
    const cells = [title, bar, whole(of('hook').length), ...times].map((cell) => element('td', '', cell))
    // A narrow page has no row of headings.
    for (const [column, cell] of cells.entries()) if (column > 1) cell.dataset.label = labels[column]
    byId('loader-rows').append(element('tr', '', ...cells))
  }
}

function showEnding(): void {
  const { status, failure } = trace
  byId('ending').hidden = status === 0 && !failure
  byId('status').textContent = `The program ${failure ? 'failed' : 'ended'} with exit status ${status}`
  byId('failure').textContent = failure
}

function showFigures(): void {
  const { total, engine, spans } = trace
  const waited = timeWaited(spans)
  const having = (wanted: Span['outcome']): number => spans.filter(({ outcome }) => outcome === wanted).length
  const [prefetch, waits, hit, miss] = [having('prefetch'), spans.filter(isWait).length, having('hit'), having('miss')]
  const fresh = prefetch + waits
  const bytes = modules.reduce((sum, module) => sum + Math.max(0, module.bytes), 0)
  const failures = modules.filter((module) => module.hasFailed).length
  const figures = [
    ['Total', duration(total), `on ${engine}, exit status ${trace.status}`],
    ['Engine waiting', duration(waited), `${percent(waited, total)}, in ${count(waits, 'wait')}`],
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
