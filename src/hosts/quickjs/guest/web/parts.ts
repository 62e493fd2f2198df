// What the parts in this folder give each other. They are loaded as those of ../parts.ts are.

type Globals<Name extends keyof typeof globalThis> = Pick<typeof globalThis, Name>

export interface WebParts {
  blobs: Globals<'Blob' | 'File' | 'FormData'> & {
    /** Not a copy. Undefined for what is no blob. */
    contentOf(value: unknown): Uint8Array | undefined
  }
  clone: Globals<'structuredClone'>
  compression: object
  crypto: object
  events: Globals<'AbortController' | 'AbortSignal' | 'Event' | 'EventTarget' | 'MessageEvent'> & {
    /** Runs `step` before the signal's listeners. The function that it returns takes that back. */
    whenAborted(signal: AbortSignal, step: () => void): () => void
    /** Dispatches an event of the platform's own. */
    fire(target: EventTarget, event: Event): void
    /** Gives a class the property `on<type>`. */
    defineHandler(owner: { prototype: object }, type: string): void
    /** `callback` is told whether the target has listeners for a type, each time that one is added or removed. */
    watchListeners<Target>(target: Target, callback: (type: string, hasAny: boolean, target: Target) => void): void
  }
  exception: Globals<'DOMException'>
  fetch: object
  http: Globals<'Headers' | 'Request' | 'Response'> & {
    /** A response as `fetch` gives it. */
    received(reply: Reply, url: string, redirected: boolean): Response
  }
  intl: { Intl: object; localeMethods: Record<string, (self: unknown, ...args: unknown[]) => unknown> }
  messages: object
  page: object
  streams: Globals<'ReadableStream' | 'TransformStream'> & {
    /** A stream of a copy of the bytes. */
    streamOf(bytes: Uint8Array): ReadableStream
    /** A class with the two ends of a `TransformStream`. */
    Transform: new (
      transformer: Transformer,
    ) => object
  }
  urlPattern: object
}

/** The answer to one request of `fetch`. */
export interface Reply {
  status: number
  statusText: string
  headers: [name: string, value: string][]
  content: ArrayBuffer | null
}
