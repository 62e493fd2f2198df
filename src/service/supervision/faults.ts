// What went wrong with a chain, and which requests are to blame.
import { type Call, originOf } from '../../protocol/call.ts'
import { decodeData } from '../../protocol/data.ts'
import { describeRequest, describeValue, LoaderError, quote } from '../../protocol/errors.ts'
import type { DiedFrame } from '../../protocol/frames.ts'
import { Status } from '../../protocol/status.ts'
import type { Pending } from '../pending.ts'
import type { Crew } from '../threads/crew.ts'
import type { CrewThread } from '../threads/loader-thread.ts'

export interface Fault {
  readonly code: 'ERR_LOADER_CRASHED' | 'ERR_LOADER_TIMEOUT'
  readonly loader: string
  /** Completes "Loader X ...". */
  readonly how: string
  /** Completes the message. */
  readonly detail: string
  readonly cause?: unknown
  /** Those of the requests in flight that surely caused it, or that cannot succeed while it lasts. */
  culprits(inFlight: Pending[]): Pending[]
  /** Whether the next request is bound to meet it, so that it need not be reported now. */
  readonly recurs?: boolean
}

export function faultError({ code, loader, how, detail, cause }: Fault, pending?: Pending): LoaderError {
  const during = pending ? ` while resolving ${describeRequest(pending.call)}` : ''
  return new LoaderError(`Loader ${quote(loader)} ${how}${during}${detail}`, { code, loader, cause })
}

/** A failure that no loader had a part in. */
export function refusal(call: Call, code: string, reason: string): LoaderError {
  const { specifier, referrer } = call
  return new LoaderError(`Cannot resolve ${describeRequest(call)}: ${reason}`, { code, specifier, referrer })
}

export const closedError = (call: Call): LoaderError =>
  refusal(call, 'ERR_SERVICE_CLOSED', 'the loader service is closed')

export function reportedDeath([, loader, how, encodedCause, encodedOrigins]: DiedFrame): Fault {
  const cause = decodeData(encodedCause)
  const origins = decodeData(encodedOrigins) as number[] | undefined
  const said = cause instanceof Error ? String(cause) : describeValue(cause)
  return {
    code: 'ERR_LOADER_CRASHED',
    loader,
    how,
    detail: encodedCause ? `: ${said}` : '',
    cause,
    recurs: !origins,
    culprits(inFlight: Pending[]): Pending[] {
      if (!origins) return inFlight
      return origins.length === 1 ? ifSingle(inFlight.filter(({ call }) => originOf(call) === origins[0])) : []
    },
  }
}

export function silentDeath(crew: Crew, thread: CrewThread, heapMegabytes: number): Fault {
  const { error } = thread
  const isOther = error instanceof Error && Reflect.get(error, 'code') !== 'ERR_WORKER_OUT_OF_MEMORY'
  return {
    code: 'ERR_LOADER_CRASHED',
    loader: thread.loader,
    how: isOther ? 'lost its thread' : 'ran out of memory',
    detail: isOther ? `: ${error}` : `. Its thread may use ${heapMegabytes} MB (loaderMemoryLimit)`,
    cause: error,
    culprits: (inFlight) => runningOn(crew, thread, inFlight),
  }
}

/** Shared threads are gone for a reason that this host cannot know. A request that caused it will do so again. */
export const lostChain = ({ first }: Crew): Fault => ({
  code: 'ERR_LOADER_CRASHED',
  loader: first.loader,
  how: 'lost its thread',
  detail: '',
  recurs: true,
  culprits: () => [],
})

export function timeout(loader: string, pending: Pending, why: string, culprits: Pending[] = []): Fault {
  return {
    code: 'ERR_LOADER_TIMEOUT',
    loader,
    how: `timed out after ${Math.round(pending.timeout)} ms`,
    detail: `: ${why}. If it is only slow, raise the timeout`,
    culprits: () => culprits,
  }
}

/** The request that a stuck or dead thread was working on, where that can be told without asking it. */
export function runningOn(crew: Crew, thread: CrewThread, inFlight: Pending[]): Pending[] {
  const running = thread.status(Status.Running)
  if (running !== 0) return ifSingle(inFlight.filter(({ call }) => originOf(call) === running))
  return isPrefetching(crew) || crew.isShared ? [] : ifSingle(inFlight)
}

export const isPrefetching = (crew: Crew): boolean => crew.first.status(Status.Prefetching) > 0

const ifSingle = (suspects: Pending[]): Pending[] => (suspects.length === 1 ? suspects : [])
