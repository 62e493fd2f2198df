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
  Compiled,
  Invalidate,
  HostCall,
  HostReturn,
  Probe,
  Holding,
  Died,
  AddRoot,
  Events,
  Release,
  Save,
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
  /** The body came through a transform, so only the chain knows its source maps and side files. */
  Derived = 64,
  /** On a `Read`: send the body's source maps, as the result's `data`, and not the body. */
  Layers = 128,
  /** From a satellite: the body is the one that its parent gave it under the same key and type. */
  PassedOn = 256,
  /** Tell the host all that the answer rests on, and not only its side files. On a prefetched answer: check that. */
  WithBasis = 512,
  /** Send the body's compiled form too. */
  Compile = 1024,
  /** See `Call.looksAfresh`. */
  Afresh = 2048,
  /** A filter matched, or a package's loader ran. */
  ByLoader = 4096,
  /** A request's route is counted in this unit. */
  Route = 8192,
}

/** A body as its maker gave it, so that one passed on unread is neither decoded nor encoded. */
export type Content = string | Uint8Array

export type Send = (frame: Frame, body?: Content) => void

type CallFields = [
  id: number,
  flags: number,
  referrer: string | null,
  specifier: string,
  attributes: EncodedData,
  data: EncodedData,
  origin: number,
  scope: string,
]

type ResultFields = [
  flags: number,
  key: string,
  type: string,
  data: EncodedData,
  loader: string,
  /** What the key and type rest on. */
  basis: string,
  /** What the body beside this frame rests on. */
  bodyBasis: string,
  /** To a host: how many times it had invalidated when the work began. */
  generation: number,
]

/** `consumed` tells the first thread how much prefetched weight the host has used since it last asked. */
export type ResolveFrame = [kind: Kind.Resolve, ...CallFields, consumed: number]
/**
 * Asks for the body of an earlier result. It repeats the request, as that result may have died with its thread.
 * For source maps, `digest` is that of the body that they must fit.
 */
export type ReadFrame = [kind: Kind.Read, ...CallFields, key: string, type: string, digest: string]
export type ResultFrame = [kind: Kind.Result, id: number, ...ResultFields]
export type PrefetchedFrame = [
  kind: Kind.Prefetched,
  weight: number,
  ...ResultFields,
  referrer: string,
  edge: string,
  scope: string,
]
export type FailureFrame = [kind: Kind.Failure, id: number, error: EncodedData, basis: string]
export type HostCallFrame = [kind: Kind.HostCall, id: number, name: string, args: EncodedData]
export type HoldingFrame = [
  kind: Kind.Holding,
  id: number,
  loader: string | null,
  certainty: Certainty,
  otherPrefetches: number,
]
/** A thread's last words. `origins` are the requests that it had open, or `null` if it never finished starting. */
export type DiedFrame = [kind: Kind.Died, loader: string, how: string, cause: Json | null, origins: Json]
/** A thread that has run out of file descriptors cannot load msgpackr. */
type Json = string
/** A list of keys as JSON. Every run of a guest ends with one, and should not have to load msgpackr for it. */
type Keys = string
/** Drops the bodies of some keys, or with `null` all. A host says how many bodies it took in since its last one. */
export type InvalidateFrame = [kind: Kind.Invalidate, filesChanged: 0 | 1, keys: Keys | null, bodiesReceived: number]

/**
 * A scope has been closed, unless it is empty. The bodies that were made for it go, but for those `kept`, and so do
 * those `dropped`. A host names only the second kind, since its session knows what it has, and counts as above.
 */
export type ReleaseFrame = [kind: Kind.Release, scope: string, dropped: Keys, kept: Keys, bodiesReceived: number]

export type Frame =
  | ResolveFrame
  | ReadFrame
  /** A body was read for a request that then failed, so the next try must read it again. */
  | [kind: Kind.Forget, key: string, type: string, route: number, origin: number | null]
  /** This realm's loaders, and all above them, have started. */
  | [kind: Kind.Ready, hasCloseHook: number]
  | ResultFrame
  | FailureFrame
  | PrefetchedFrame
  /** The answer to this request went ahead as a `Prefetched` frame. */
  | [kind: Kind.Covered, id: number]
  /** Goes just before a body, with that body's compiled form beside it. No loader can send it. */
  | [kind: Kind.Compiled]
  | InvalidateFrame
  | ReleaseFrame
  | HostCallFrame
  | [kind: Kind.HostReturn, id: number, value: EncodedData]
  /** Which of this thread's loaders holds the request that began as `origin`? */
  | [kind: Kind.Probe, id: number, origin: number]
  | HoldingFrame
  | DiedFrame
  | [kind: Kind.AddRoot, folder: string]
  /** The host is about to end, and waits until the thread has nothing unsaved. */
  | [kind: Kind.Save]
  /** Asks for the trace events so far, and comes back with them as JSON. */
  | [kind: Kind.Events, json: string]

/** How sure a thread is that the loader it names holds a request. */
export enum Certainty {
  None,
  /** The loader is making some body, which the request may be sharing with another. */
  Possible,
  Sure,
  /** The loader runs outside the thread, holds the request, and does not respond. */
  Stuck,
}

/** Stands for the id of a request that the host has not made. */
export const prefetchId = 0
