interface Open {
  origin: number | undefined
  end: number
}

/** Spreads the overlapping spans of each thread over lanes, so that a span lies only inside one of the same import. */
export class Lanes {
  /** By thread, the stack of open spans in each lane. */
  readonly #threads = new Map<string, Open[][]>()

  /** Takes spans by start, and a span before those inside it. */
  place(thread: string, origin: number | undefined, start: number, end: number): { lane: number; depth: number } {
    const stacks = this.#threads.get(thread) ?? []
    this.#threads.set(thread, stacks)
    for (const stack of stacks) {
      while ((stack.at(-1)?.end ?? Number.POSITIVE_INFINITY) <= start) stack.pop()
    }
    const contains = (open: Open | undefined): boolean =>
      open !== undefined && open.origin === origin && open.end >= end
    let lane = stacks.findIndex((stack) => contains(stack.at(-1)))
    if (lane < 0) lane = stacks.findIndex((stack) => stack.length === 0)
    if (lane < 0) lane = stacks.push([]) - 1
    return { lane, depth: (stacks[lane] as Open[]).push({ origin, end }) - 1 }
  }
}
