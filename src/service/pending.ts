import type { Call } from '../protocol/call.ts'
import type { LoaderError } from '../protocol/errors.ts'
import type { Edge } from './module-map.ts'

/** A request that the chain has yet to answer. */
export class Pending {
  /** New each time it is sent, so that a late reply matches nothing. */
  id = 0
  sentAt = 0
  deadline = 0
  attempts = 0
  wantsBytecode = false
  edge: Edge | undefined
  error: LoaderError | undefined
  /** Present if it has ever been awaited. */
  settled: Promise<void> | undefined
  waiters = 0
  onSettled: (() => void) | undefined
  readonly call: Call
  readonly name: string
  /** `Flag.WithBody`, `Flag.Layers`, or 0 for the key alone. */
  readonly wants: number
  readonly timeout: number
  /** The standing answer, if only its body is missing. */
  known: Edge | undefined

  constructor(call: Call, name: string, wants: number, timeout: number, known: Edge | undefined) {
    this.known = known
    this.call = call
    this.name = name
    this.wants = wants
    this.timeout = timeout
  }

  get isSettled(): boolean {
    return this.edge !== undefined || this.error !== undefined
  }

  /** The answer, or throws the failure. */
  outcome(): Edge {
    if (this.error) throw this.error
    return this.edge as Edge
  }
}
