import { originOf } from '../../protocol/call.ts'
import { type HoldingFrame, Kind } from '../../protocol/frames.ts'
import { Certainty } from '../../protocol/status.ts'
import type { Pending } from '../pending.ts'
import type { Crew } from '../threads/crew.ts'
import type { CrewThread } from '../threads/loader-thread.ts'

/** A thread that says nothing for this long is in a loop or a blocking call. */
const patienceMilliseconds = 100

/** Asks every thread who holds a request that has run out of time. */
export class Probe {
  readonly pending: Pending
  /** Whether the request may only have been waiting behind prefetches. */
  isBehindPrefetch = false
  readonly #id: number
  readonly #crew: Crew
  readonly #end = performance.now() + patienceMilliseconds
  readonly #replies = new Map<CrewThread, { loader: string | null; certainty: Certainty }>()

  constructor(crew: Crew, pending: Pending) {
    this.pending = pending
    this.#id = pending.id
    this.#crew = crew
    for (const thread of crew.threads) crew.send(thread, [Kind.Probe, this.#id, originOf(pending.call)])
  }

  record(thread: CrewThread, [, id, loader, certainty, otherPrefetches]: HoldingFrame): void {
    if (id !== this.#id) return
    this.#replies.set(thread, { loader, certainty })
    this.isBehindPrefetch ||= otherPrefetches > 0
  }

  isOver(now: number): boolean {
    return this.#replies.size === this.#crew.threads.length || now >= this.#end
  }

  /** The loader furthest up the chain that does not respond, unless one beyond it holds the request. */
  stuck(): { thread: CrewThread; loader: string } | undefined {
    const certaintyOf = (thread: CrewThread): Certainty => this.#replies.get(thread)?.certainty ?? Certainty.Stuck
    const thread = this.#crew.threads.findLast((candidate) => certaintyOf(candidate) >= Certainty.Sure)
    if (!thread || certaintyOf(thread) !== Certainty.Stuck) return undefined
    return { thread, loader: this.#replies.get(thread)?.loader ?? thread.loader }
  }

  /** The loader furthest up the chain that holds the request. Those below it only wait for it. */
  holder(): string {
    const replies = this.#crew.threads.map((thread) => this.#replies.get(thread))
    const furthest = (certainty: Certainty): string | null | undefined =>
      replies.findLast((reply) => reply?.certainty === certainty)?.loader
    return furthest(Certainty.Sure) ?? furthest(Certainty.Possible) ?? this.#crew.first.loader
  }
}
