// A satellite is a segment of a chain outside the threads that the host knows: in a child process, a pool, or a thread
// started later. The thread that owns it plays its child, its parent and its host, over one channel.
import type { Frame } from '../../protocol/frames.ts'
import type { ChainSettings, LoaderPlan } from '../../protocol/plan.ts'
import type { Content } from '../source.ts'

export enum Wire {
  Child,
  Parent,
  Host,
}

export type Envelope = [wire: Wire, frame: Frame, body: Content | undefined]

/** The first message to a satellite. */
export interface SatellitePlan {
  loaders: LoaderPlan[]
  settings: ChainSettings
}

/** The owner's hold on a running satellite. */
export interface Channel {
  post(message: Envelope | SatellitePlan): void
  /** Settles when it has ended. */
  end(): Promise<void>
}

export interface ChannelEvents {
  receive(envelope: Envelope): void
  /** It has ended, and all that it sent has been received. `how` completes "Loader X ...". */
  ended(how: string, cause?: unknown): void
}

export type Launch = (events: ChannelEvents) => Channel

/** Cloning a view would copy the whole slab that it lies in. */
export const compact = (body: Content | undefined): Content | undefined =>
  typeof body === 'object' && body.length < body.buffer.byteLength ? new Uint8Array(body) : body
