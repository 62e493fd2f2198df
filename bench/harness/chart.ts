// Draws docs/performance.svg. Figures gather in .build, so that suites can be run apart and on different Nodes.
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { repository } from './paths.ts'
import { median, type Results } from './sampling.ts'

const rows = {
  resolve: 'Blocking resolve, back to back',
  spaced: 'Blocking resolve, 1 ms apart',
  asyncify: 'QuickJS, 975 modules',
  sameThread: 'QuickJS, 975 modules',
  bytecode: 'QuickJS, warm cache',
  firstRun: 'QuickJS, cold cache',
  hooks: 'Node, 1,061 modules',
  plainNode: 'Node, 1,061 modules',
  cold: 'TypeScript, cold caches',
  warm: 'TypeScript, warm caches',
  edited: 'TypeScript, after an edit',
  oneFile: 'TypeScript, one file',
}
type Row = keyof typeof rows

interface Figure {
  peer: string
  ratio: number
  node: string
}

const store = join(repository, '.build/figures.json')
const measured: Partial<Record<Row, Figure>> = {}

/** Notes how many times as fast as `peer` a contender is. */
export function chart<Name extends string>(row: Row, results: Results<Name>, peer: Name, ours: Name): void {
  measured[row] = { peer, ratio: median(results[peer]) / median(results[ours]), node: process.versions.node }
}

/** Returns the chart's path, unless some of its figures have never been measured here. */
export function drawChart(): string | undefined {
  const figures: typeof measured = { ...(existsSync(store) && JSON.parse(readFileSync(store, 'utf8'))), ...measured }
  writeFileSync(store, JSON.stringify(figures))
  const bars = Object.entries(rows).flatMap(([row, label]) => {
    const figure = figures[row as Row]
    return figure ? [{ label, ...figure }] : []
  })
  if (bars.length < Object.keys(rows).length) return undefined
  const path = join(repository, 'docs/performance.svg')
  writeFileSync(path, render(bars))
  return path
}

const title = 'How many times as fast as its peer loadline is (ratio of medians)'
const [width, top, rowHeight, parity, perDoubling] = [820, 56, 38, 400, 90]
const xOf = (ratio: number): number => Math.round(parity + perDoubling * Math.log2(ratio))

function render(bars: (Figure & { label: string })[]): string {
  const bottom = top + bars.length * rowHeight
  const grid = [0.5, 1, 2, 4, 8, 16].map((ratio) => {
    const line = `<path d="M${xOf(ratio)} ${top}V${bottom}" stroke="${ratio === 1 ? '#444' : '#ddd'}"/>`
    return `${line}<text x="${xOf(ratio)}" y="${bottom + 16}" text-anchor="middle" fill="#666">${ratio}×</text>`
  })
  const drawn = bars.map(({ label, peer, ratio, node }, index) => {
    const [y, x] = [top + index * rowHeight, xOf(ratio)]
    return [
      `<text x="16" y="${y + 16}">${label}</text>`,
      `<text x="16" y="${y + 31}" font-size="11" fill="#666">against ${peer}, Node ${node.split('.')[0]}</text>`,
      `<rect x="${Math.min(x, parity)}" y="${y + 9}" width="${Math.abs(x - parity)}" height="20" fill="${ratio < 1 ? '#c4503a' : '#2f6fb5'}"/>`,
      `<text x="${Math.max(x, parity) + 6}" y="${y + 24}">${ratio.toFixed(ratio < 10 ? 2 : 1)}×</text>`,
    ].join('')
  })
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 28}" font-family="sans-serif" font-size="13">`,
    `<title>${title}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    `<text x="16" y="30" font-size="16" font-weight="bold">${title}</text>`,
    ...grid,
    ...drawn,
    '</svg>\n',
  ].join('\n')
}
