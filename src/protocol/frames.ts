// Every frame that crosses between threads. A frame is a flat array of 32-bit integers, text, `null` and encoded data.
// A body travels beside it as raw bytes.
import type { EncodedData } from './data.ts'

export enum Kind {
  Resolve,
  Read,
  Forget,
  Ready,
  Result,
  Failure,
  Prefetched,
  Covered,
  HostCall,
  HostReturn,
  Probe,
  Holding,
  Died,
  AddRoot,
  Closable,
  Invalidate,
  Invalidated,
  SideFiles,
  HasProcess,
  Compiled,
  Close,
  Events,
}

/** Bits of a frame's `flags`. */
export enum Flag {
  /** The request's kind is `require`. */
  Require = 1,
  /** Send the body with the result, unless the host has it. */
  WithBody = 2,
  /** Resolve the body's static imports ahead. */
  Prefetch = 4,
  /** The result has a body, whether or not it is beside this frame. */
  HasBody = 8,
  /** The body is content that was asked for as text or bytes. */
  Content = 16,
  /** The request's platform is `node`. */
  Node = 32,
  /** The body came through a transform, so only the chain knows its source maps. */
  Derived = 64,
  /** On a `Read`: send the body's source maps, as the result's `data`, and not the body. */
  Layers = 128,
  /** From a satellite: the body is the one that its parent gave it under the same key and type. */
  PassedOn = 256,
  /** A server asks for another chain: the result is neither finished for an engine nor remembered. */
  Relayed = 512,
  /** To the first thread: send bytecode with the bodies of this request, and of those prefetched after it. */
  Compile = 1024,
  /** A request's route is counted in this unit. */
  Route = 2048,
}

type CallFields = [
  flags: number,
  referrer: string | null,
  specifier: string,
  attributes: EncodedData,
  data: EncodedData,
  origin: number,
]

/** `consumed` tells the first thread how much prefetched weight the host has used since it last asked. */
export type ResolveFrame = [kind: Kind.Resolve, id: number, ...CallFields, consumed: number]
/** Asks for the body of an earlier result. It repeats the request, as that result may have died with its thread. */
export type ReadFrame = [kind: Kind.Read, id: number, ...CallFields, key: string, type: string]
export type ResultFrame = [
  kind: Kind.Result,
  id: number,
  flags: number,
  key: string,
  type: string,
  data: EncodedData,
  loader?: string,
]
type FailureFrame = [kind: Kind.Failure, id: number, error: EncodedData]
export type PrefetchedFrame = [
  kind: Kind.Prefetched,
  weight: number,
  flags: number,
  key: string,
  type: string,
  data: EncodedData,
  referrer: string,
  edge: string,
]
export type HostCallFrame = [kind: Kind.HostCall, id: number, name: string, args: EncodedData]
export type HoldingFrame = [
  kind: Kind.Holding,
  id: number,
  loader: string | null,
  certainty: number,
  otherPrefetches: number,
]
/** A thread's last words. `origins` are the requests that it had open, or `null` if it never finished starting. */
export type DiedFrame = [kind: Kind.Died, loader: string, how: string, cause: EncodedData, origins: EncodedData]

/** Drops the bodies of some keys. The host says how many bodies it had received since it last sent one of these. */
export type InvalidateFrame = [kind: Kind.Invalidate, filesChanged: 0 | 1, keys: EncodedData, bodiesReceived: number]

export type Frame =
  | ResolveFrame
  | ReadFrame
  /** A body was read for a request that then failed, so the next try must read it again. */
  | [kind: Kind.Forget, key: string, shelf: string, origin: number | null]
  | InvalidateFrame
  | [kind: Kind.Invalidated]
  /** Goes just before a body: the other things that it was made from, joined by `joinNames`. */
  | [kind: Kind.SideFiles, key: string, names: string]
  /** Goes just before a body, with that body's bytecode beside it. Only the first thread's own code sends it. */
  | [kind: Kind.Compiled, key: string]
  /** This thread's loaders, and all above them, have started. */
  | [kind: Kind.Ready]
  | ResultFrame
  | FailureFrame
  | PrefetchedFrame
  /** The answer to this request went ahead as a `Prefetched` frame. */
  | [kind: Kind.Covered, id: number]
  | HostCallFrame
  | [kind: Kind.HostReturn, id: number, value: EncodedData]
  /** Which of this thread's loaders holds the request that began as `origin`? */
  | [kind: Kind.Probe, id: number, origin: number]
  | HoldingFrame
  | DiedFrame
  /** A loader on this thread has a `close` hook. */
  | [kind: Kind.Closable]
  /** This thread has a child process, which it must be given time to collect. */
  | [kind: Kind.HasProcess]
  /** Asks a satellite to run its `close` hooks, and comes back when they are done. */
  | [kind: Kind.Close]
  /** Asks for the trace events so far, and comes back with them as JSON. */
  | [kind: Kind.Events, json: string]
  | [kind: Kind.AddRoot, folder: string]

/** Modules in a row mostly have the same side files, and text that is repeated costs nothing to send. */
export const joinNames = (names: readonly string[]): string => (names.length === 0 ? '' : JSON.stringify(names))
export const splitNames = (joined: string): string[] => (joined === '' ? [] : JSON.parse(joined))
