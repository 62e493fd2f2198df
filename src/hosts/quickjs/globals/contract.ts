/** The types that both sides of the sandbox's boundary share. Only JSON crosses it. */

/** Calls the host: a name and a JSON array of arguments in, a JSON `Reply` out. */
export type Call = (name: string, json: string) => string

export interface Reply {
  value?: unknown
  error?: { name: string; message: string; code?: string | number }
}

/** Looks inside a promise, which only the engine can: `[]` while it is pending. */
export type PeekPromise = (promise: object) => [] | [state: 'fulfilled' | 'rejected', result: unknown]

/** What `install` gives the host's job loop. */
export interface GuestControls {
  /** Milliseconds until `runNextTimer` has work, or -1 if nothing keeps the program alive. */
  nextTimerDelay(): number
  /** Whether `process.nextTick` callbacks wait. The turn is not over until they have run. */
  hasTicks(): boolean
  runNextTimer(): void
  settleFetch(id: number): void
  exitCode(): number
  inspect(value: unknown): string
}

/** A primitive as itself if JSON can carry it, else a tagged pair; `object` is an index into the snapshot's objects. */
export type Value =
  | string
  | number
  | boolean
  | null
  | [tag: 'undefined' | 'number' | 'bigint' | 'symbol' | 'object', detail?: string | number]

export type Property = [key: Value, value: Value, enumerable: boolean, accessors?: [get: boolean, set: boolean]]

export interface ObjectSnapshot {
  /** Which built-in it is, whatever its class. */
  kind: string
  /** What that built-in holds: a date's time, a map's entries. */
  contents: Value[]
  /** Null without a prototype, empty if no prototype has a named constructor. */
  className: string | null
  tag?: string
  properties: Property[]
}

export interface Snapshot {
  values: Value[]
  objects: ObjectSnapshot[]
}

export interface FetchOutcome {
  url: string
  status: number
  statusText: string
  type?: string
}

export const URL_PARTS = [
  'href',
  'origin',
  'protocol',
  'username',
  'password',
  'host',
  'hostname',
  'port',
  'pathname',
  'search',
  'hash',
] as const

export type UrlParts = Record<(typeof URL_PARTS)[number], string>
