/** Words that a loader thread writes and the host reads once that thread is stuck or dead and cannot be asked. */
export enum Status {
  /** Index, among the thread's loaders, of the user's loader that last had control. */
  Loader,
  /** The origin of the request whose hook or body function is on the stack, or 0. */
  Running,
  /** Prefetches in flight. */
  Prefetching,
  /** Hosts other than the owner. */
  Sharers,
  Length,
}

/** How sure a thread is that the loader it names holds a request. */
export enum Certainty {
  None,
  /** The loader is making some body, which the request may be sharing with another. */
  Possible,
  Sure,
  /** The loader runs outside the thread, holds the request, and does not respond. */
  Stuck,
}
