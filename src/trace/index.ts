import { accessSync, constants, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname, extname, join, resolve, sep } from 'node:path'
import { sharedClock, type TraceEvent } from '../protocol/events.ts'
import { toChromeTrace } from './chrome.ts'
import { toHtml } from './html.ts'
import type { Trace } from './model.ts'
import { summarise } from './summary.ts'
import { type Program, toTrace } from './to-trace.ts'
import { count, duration } from './units.ts'

const writers: Record<string, (trace: Trace) => string> = { '.html': toHtml, '.json': toChromeTrace }

/** The output of `loadline trace`. The trace's time runs from when this is made. */
export class TraceFile {
  readonly #name: string
  /** Absolute, since the program may change the working folder. */
  readonly #path: string
  readonly #toText: ((trace: Trace) => string) | undefined
  readonly #now = sharedClock()
  readonly #start = this.#now()

  constructor(name: string) {
    this.#name = name
    this.#path = resolve(name)
    this.#toText = writers[extname(name).toLowerCase()]
  }

  /** Why the file could not be written, as far as can be told before the run. */
  objection(): string | undefined {
    if (!this.#toText) return `must end in .html or .json, and ${this.#name} does not`
    try {
      // The final separator makes a file in the folder's place fail too.
      accessSync(join(dirname(this.#path), sep), constants.W_OK)
      const existing = statSync(this.#path, { throwIfNoEntry: false })
      return existing && !existing.isFile() ? `must be a file, and ${this.#name} is not one` : undefined
    } catch (error) {
      return `cannot be written: ${(error as Error).message}`
    }
  }

  /** Synchronous, so that it can run as the process exits. Returns a line for the user. */
  write(events: readonly TraceEvent[], program: Program): string {
    const trace = toTrace(events, program, this.#start, this.#now())
    const draft = join(dirname(this.#path), `.loadline-trace-${process.pid}`)
    try {
      writeFileSync(draft, this.#toText?.(trace) ?? '')
      renameSync(draft, this.#path)
    } finally {
      rmSync(draft, { force: true })
    }
    const { modules, blocked } = summarise(trace.spans)
    return `Wrote ${this.#name}: ${count(modules.length, 'module')} in ${duration(trace.total)}, engine blocked for ${duration(blocked)}`
  }
}
