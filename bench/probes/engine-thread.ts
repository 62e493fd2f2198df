// Prints the milliseconds for which this thread is on a core while it runs a program, with an empty cache.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type RunOptions, run } from 'loadline/quickjs'
import { fixture, repository } from '../harness/paths.ts'

const busyTime = (): number => Number.parseInt(readFileSync('/proc/thread-self/schedstat', 'utf8'), 10) / 1e6

const engine = process.argv[2] as RunOptions['engine']
const cache = mkdtempSync(join(tmpdir(), 'loadline-bench-'))
const before = busyTime()
await run(fixture('programs/parse-heavy.js'), { engine, root: repository, cache, stdout() {} })
console.log(String(busyTime() - before))
rmSync(cache, { recursive: true })
