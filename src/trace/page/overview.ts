// The parts of the page that never change.
import type { Trace } from '../model.ts'
import type { Summary } from '../summary.ts'
import { count, duration, percent, size, whole } from '../units.ts'
import { byId, element, meter, swatch, table } from './dom.ts'
import type { Palette } from './palette.ts'

export function showOverview(trace: Trace, summary: Summary, palette: Palette): void {
  document.title = `${trace.entry} · loadline trace`
  byId('entry').textContent = trace.entry
  showFigures(trace, summary)
  const legend = [
    ['--blocked', 'engine blocked'],
    ['--ready', 'not blocked'],
    ...summary.loaders.map(({ name }) => [palette.ofLoader(name), name]),
  ] as [string, string][]
  byId('legend').append(...legend.map(([colour, label]) => element('li', '', swatch(colour), label)))

  const slowest = summary.loaders[0]?.own || 1
  const rows = summary.loaders.map(({ name, hooks, own, times }) => [
    name,
    meter(0, own / slowest, palette.ofLoader(name)),
    whole(hooks),
    ...[times.start, times.hook, times.body, own].map((time) => (time ? duration(time) : '–')),
  ])
  const loaders = table(['Loader', '', 'Calls', 'Start', 'Resolve', 'Body', 'In all'], rows)
  byId('loaders').append(
    element(
      'div',
      'bar',
      element('h2', '', 'Loaders'),
      element('span', 'hint', 'Without waits for the parent. Calls that overlap share their time.'),
    ),
    element('div', 'scroller', loaders),
  )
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
