// A guest's `import()` calls that have yet to end.
import type { ModuleRequest } from '../../../protocol/messages.ts'
import { Slots } from '../../../system/slots.ts'
import type { Answers } from './catalog.ts'
import { fetchGraph } from './fetching.ts'
import type { ModuleGraph } from './graph.ts'

/** A body is charged to its guest once it has come, so no more than these are on their way together. */
const parallelImports = 8

/** Imports that end in the order of their start, however fast each is loaded. */
interface Line {
  last?: Promise<unknown>
}

/** An import whose modules have all come, or which has failed. */
export interface Arrival {
  readonly request: ModuleRequest
  readonly importer: number | undefined
  readonly answers: Answers
  readonly line: Line
}

/**
 * Those of one turn form a line with those that they lead to, so caches do not change the order of evaluation. A timer
 * or a call starts another line, so that a slow loader holds up only what was asked together with it.
 */
export class Imports {
  line: Line | undefined
  readonly #slots = new Slots(parallelImports)
  readonly #graph: ModuleGraph

  constructor(graph: ModuleGraph) {
    this.#graph = graph
  }

  start(request: ModuleRequest, importer: number | undefined): Promise<Arrival> {
    this.line ??= {}
    const { line } = this
    const fetching = this.#slots.use(() => fetchGraph(request, this.#graph))
    const arrival = Promise.all([fetching, line.last]).then(([answers]) => ({ request, importer, answers, line }))
    line.last = arrival.then(() => {})
    return arrival
  }
}
