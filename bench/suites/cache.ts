// What the disk cache saves and costs, and whether its size matters.
import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { openDiskStore } from 'loadline/loader'
import { repository } from '../harness/paths.ts'
import { wholeProcess } from '../harness/processes.ts'
import { printFigure, printHeading, printRatio, printTimes } from '../harness/report.ts'
import { interleave } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

const blockSize = 4096
const host = `
  const { createLoaderService } = await import(${JSON.stringify(import.meta.resolve('loadline'))})
  const { options, files } = JSON.parse(process.argv[2])
  const service = createLoaderService({ prefetch: false, ...options })
  for (const specifier of files) service.resolveSync({ specifier })
  console.log(files.length)`

export default async function cache({ quick }: Settings): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'loadline-cache-'))
  try {
    writeFileSync(join(folder, 'host.mjs'), host)
    await compareHits(folder, quick)
    await compareSizes(folder, quick)
  } finally {
    rmSync(folder, { recursive: true })
  }
}

function compiling(folder: string, files: string[], options: object): () => number[] {
  return wholeProcess([join(folder, 'host.mjs'), JSON.stringify({ options, files })], `${files.length}\n`)
}

async function compareHits(folder: string, quick: boolean): Promise<void> {
  const root = join(repository, 'node_modules/effect')
  const names = readdirSync(join(root, 'src'), { recursive: true, encoding: 'utf8' })
  const files = names.filter((name) => name.endsWith('.ts')).map((name) => `./src/${name}`)
  const times = await interleave(
    {
      'no cache': compiling(folder, files, { root, cache: false }),
      cold: () => compiling(folder, files, { root, cache: mkdtempSync(join(folder, 'cold-')) })(),
      warm: compiling(folder, files, { root, cache: join(folder, 'warm') }),
    },
    quick ? 1 : 9,
  )
  printTimes(`The bodies of effect's ${files.length} TypeScript files, as a whole process`, times, 'ms')
  printRatio(times, 'cold', 'no cache')
  printRatio(times, 'warm', 'no cache')
}

async function compareSizes(folder: string, quick: boolean): Promise<void> {
  const count = quick ? 2000 : 100_000
  const cacheSize = count * blockSize
  const full = join(folder, 'full')
  const store = openDiskStore({ cacheFolder: full, cacheSize })
  for (let index = 0; index < count; index++) store?.set(`filler ${index}`, new Uint8Array(100))

  const root = join(folder, 'app')
  mkdirSync(root)
  writeFileSync(join(root, 'tsconfig.json'), '{}')
  writeFileSync(join(root, 'same.ts'), 'export const value: number = 0')
  let edits = 0
  const starting = (cache: string, file: string) => (): number[] => {
    writeFileSync(join(root, 'edited.ts'), `export const value: number = ${++edits}`)
    return compiling(folder, [file], { root, cache, cacheSize })()
  }
  const empty = join(folder, 'empty')
  const times = await interleave(
    {
      'hit, small cache': starting(empty, './same.ts'),
      'hit, full cache': starting(full, './same.ts'),
      'miss, small cache': starting(empty, './edited.ts'),
      'miss, full cache': starting(full, './edited.ts'),
    },
    quick ? 1 : 21,
  )
  printTimes(`One TypeScript file, as a whole process, where a full cache has ${count} entries`, times, 'ms')
  printRatio(times, 'hit, full cache', 'hit, small cache', { atMost: 1.1 })
  printRatio(times, 'miss, full cache', 'miss, small cache', { atMost: 1.1 })

  const entries = readdirSync(full, { recursive: true, encoding: 'utf8' }).filter((name) => /[0-9a-f]{16}$/.test(name))
  const blocks = entries.reduce((sum, name) => sum + Math.ceil(statSync(join(full, name)).size / blockSize), 0)
  printHeading('The full cache afterwards')
  printFigure('share of its cap', (100 * blocks) / count, '%', { atMost: 100 })
}
