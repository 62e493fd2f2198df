/** Words that a loader thread writes and the host reads once that thread is stuck or dead and cannot be asked. */
export enum Status {
  /** Index, among the thread's loaders, of the user's loader that last had control. */
  Loader,
  /** `fingerprint` of the origin of the request whose hook or body function is on the stack, or 0. */
  Running,
  /** Prefetches in flight. */
  Prefetching,
  Length,
}

/** Tells a few requests in flight apart, cheaply. Never 0. */
export function fingerprint(origin: string): number {
  let hash = origin.length
  for (let i = Math.max(0, origin.length - 24); i < origin.length; i++) {
    hash = (Math.imul(hash, 31) + origin.charCodeAt(i)) | 0
  }
  return hash || 1
}

/** How sure a thread is that the loader it names holds a request. */
export enum Certainty {
  None,
  /** The loader is making some body, which the request may be sharing with another. */
  Possible,
  Sure,
}
