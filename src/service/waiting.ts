import type { Call } from '../protocol/call.ts'
import { now, within } from '../system/clock.ts'
import type { Edge } from './module-map.ts'
import type { Pending } from './pending.ts'
import { refusal } from './supervision/faults.ts'
import { checkMilliseconds, type Supervisor } from './supervision/supervisor.ts'

/** Host functions that block on the service, inside requests that called host functions. */
const maxNesting = 32

/** The two ways to wait for a request: blocking, and in the event loop. */
export class Waiting {
  blockingWaits = 0
  readonly #supervisor: Supervisor
  /** The requests that this thread is blocked on, innermost last. */
  readonly #blockedOn: Pending[] = []
  /** Requests that are awaited, which later ones for the same edge share. */
  readonly #awaited = new Map<string, Pending>()
  /** Checks deadlines, and keeps the process alive for as long as an answer is awaited. */
  #timer: NodeJS.Timeout | undefined

  constructor(supervisor: Supervisor) {
    this.#supervisor = supervisor
  }

  shared(call: Call, name: string): Pending | undefined {
    return this.#awaited.size === 0 ? undefined : this.#awaited.get(awaitedName(call, name))
  }

  /** Refuses a blocking request, from inside a host function, that could never be answered. */
  checkNesting(call: Call, name: string): void {
    if (this.#blockedOn.length === 0) return
    if (this.#blockedOn.some((outer) => outer.name === name && outer.call.referrer === call.referrer)) {
      throw refusal(call, 'ERR_LOADER_DEADLOCK', 'a host function asked for the very module whose loader called it')
    }
    if (this.#blockedOn.length >= maxNesting) {
      throw refusal(call, 'ERR_LIMIT_EXCEEDED', `host functions and loaders call each other over ${maxNesting} deep`)
    }
  }

  block(pending: Pending, giveUpAt: number | undefined): Edge {
    const supervisor = this.#supervisor
    this.blockingWaits++
    this.#blockedOn.push(pending)
    try {
      while (!pending.isSettled) {
        // With other requests about, a promise may belong to one of those, and may settle after this one is done.
        if (supervisor.hostFunctions.awaited && this.#awaited.size <= (pending.settled ? 1 : 0)) {
          supervisor.breakDeadlock()
        }
        supervisor.wait()
        supervisor.pump()
        if (pending.isSettled) break
        supervisor.check()
        if (giveUpAt !== undefined && now() >= giveUpAt && !pending.isSettled) throw this.#giveUp(pending)
      }
    } finally {
      this.#blockedOn.pop()
    }
    return pending.outcome()
  }

  async await(pending: Pending, giveUpAt: number | undefined): Promise<Edge> {
    if (pending.isSettled) return pending.outcome()
    pending.settled ??= this.#track(pending)
    pending.waiters++
    await (giveUpAt === undefined ? pending.settled : within(giveUpAt - now(), pending.settled))
    pending.waiters--
    if (!pending.isSettled) throw this.#giveUp(pending)
    return pending.outcome()
  }

  /** No loader is at fault. The request is withdrawn unless another caller still waits for it. */
  #giveUp(pending: Pending): Error {
    const error = refusal(pending.call, 'ERR_LOADER_TIMEOUT', 'no answer came within maxWait')
    if (pending.waiters === 0) this.#supervisor.withdraw(pending, error)
    return error
  }

  #track(pending: Pending): Promise<void> {
    const name = awaitedName(pending.call, pending.name)
    this.#awaited.set(name, pending)
    this.#timer ??= setInterval(() => this.#onTimer(), checkMilliseconds)
    this.#timer.ref()
    return new Promise((resolve) => {
      pending.onSettled = () => {
        this.#awaited.delete(name)
        if (this.#awaited.size === 0) this.#timer?.unref()
        resolve()
      }
    })
  }

  #onTimer(): void {
    this.#supervisor.pump()
    this.#supervisor.check()
    if (this.#awaited.size > 0) return
    clearInterval(this.#timer)
    this.#timer = undefined
  }
}

const awaitedName = ({ referrer }: Call, name: string): string => `${referrer?.length} ${referrer}${name}`
