/// <reference types="node" preserve="true" />
// What the service tells a loader thread when it starts it.
import type { MessagePort } from 'node:worker_threads'
import type { EncodedData } from './data.ts'

export interface LoaderPlan {
  /** A path, URL, package name or `loadline:<name>`. It is also the loader's name in errors. */
  use: string
  options: EncodedData
  /** Where the user wrote it, such as `loaders[0]`. */
  place?: string
  /** Whether its bodies are kept on disk. */
  cache: boolean
  /** For a shipped loader that a package declares: that package's folder, where its paths and configuration are. */
  base?: string
  /** Whether it is a user's loader that packages declare. One instance then serves them all. */
  isDeclared?: boolean
  /** Present if it only stands for loaders that run elsewhere. */
  placement?: Placement
  /** It is not started until a request matches this. */
  filter?: Filter
}

/** A glob, or the parts of a RegExp. */
export type Pattern = string | { readonly source: string; readonly flags: string }

export interface Patterns {
  /** Absent if all that is not excluded matches. */
  readonly include: readonly Pattern[] | undefined
  readonly exclude: readonly Pattern[]
}

/** A checked filter, which JSON can carry. */
export interface Filter {
  readonly specifier: Patterns | undefined
  readonly key: Patterns | undefined
}

/** A chain that `loadline serve` runs. */
export interface Remote {
  kind: 'remote'
  url: string
  token: string | undefined
  /** Whether no loader stands before it. */
  isWholeChain: boolean
}

export type Placement = { loaders: LoaderPlan[] } & (
  | { kind: 'process' | 'thread' }
  | { kind: 'pool'; min: number; max: number }
  | Remote
)

/** Tells one service from every other. It stays the same when a loader is restarted. */
export interface Run {
  readonly id: string
  /** The same for all services of a process, and of the processes that a hooked Node program starts. */
  readonly program: string
}

export const programId = (): string => process.env.LOADLINE_RUN || `${process.pid}-${performance.timeOrigin}`

export interface ChainSettings {
  run: Run
  base: string
  roots: string[]
  /** Where the root package is, if not at the roots. */
  rootPackage: string | undefined
  conditions: readonly string[]
  nodeConditions: readonly string[]
  /** Under Yarn's Plug'n'Play, the file that says where packages are. Answers from earlier runs hold for it alone. */
  yarnTable: string | undefined
  tsconfig: string | undefined
  hasPolicy: boolean
  cacheFolder: string | undefined
  cacheSize: number
  /** Milliseconds that one request may take. */
  timeout: number
  /** The heap of each thread or process that runs loaders. */
  heapMegabytes: number
  trace: boolean
  hostFunctions: readonly string[]
  /** Whether the `loadline` field of package.json is obeyed. */
  packageLoaders: boolean
  /** Whether answers may come from earlier runs. */
  isWarm: boolean
  /** The filter of each entry, if all have one. An answer that passed them all by holds for these alone. */
  filters: readonly Filter[] | undefined
  /** If the root's code is not trusted to run as a loader: the working folder, where named loaders are looked for first. */
  untrustedFrom: string | undefined
  /** The most prefetches in flight. */
  prefetchWidth: number
  /** Whether the host is a server, which stands for the chains of its clients and keeps no module map. */
  isServed?: boolean
}

/** One end of a bus, with the doorbells of its own thread and of the thread at the other end. */
export interface BusEnd {
  memory: SharedArrayBuffer
  side: 0 | 1
  bell: SharedArrayBuffer
  peerBell: SharedArrayBuffer
}

/** The bodies that the host already has. */
export interface Delivered {
  /** How many times it has invalidated. */
  generation: number
  forms: (string | null)[]
  keys: string[]
}

/** Words that a loader thread and its hosts share. They can be read when the thread is stuck or dead. */
export enum Status {
  /** Index, among the thread's loaders, of the user's loader that last had control. */
  Loader,
  /** The origin of the request whose hook or body function is on the stack, or 0. */
  Running,
  /** Prefetches in flight. */
  Prefetching,
  /** Set by the thread's first code. */
  HasBooted,
  HasCloseHook,
  /** It has learned something that is not on disk yet. */
  HasUnsaved,
  /** It has a child process, which it must be given time to collect. */
  HasProcess,
  /** Hosts other than the owner. */
  Sharers,
  /** Set by the first host that gives the chain's threads up. */
  IsAbandoned,
  Length,
}

export const newWords = (count: number): Int32Array =>
  new Int32Array(new SharedArrayBuffer(count * Int32Array.BYTES_PER_ELEMENT))

export interface ThreadPlan {
  loaders: LoaderPlan[]
  settings: ChainSettings
  status: Int32Array
  /** Carries host calls and supervision. On the first thread it carries the requests too. */
  host: BusEnd
  /** To the thread that asks this one. The first thread has none. */
  child: BusEnd | undefined
  /** To the thread that this one asks. The top thread has none. */
  parent: BusEnd | undefined
  delivered: Delivered
  control: MessagePort
}

/** What a thread offers over its control port, through comlink. */
export interface ThreadControl {
  /** Runs the loaders' `close` hooks. */
  close(): Promise<void>
  /** Ends the thread's child processes, and then the thread. */
  retire(): Promise<void>
  /** Lets in the hosts that apply on the BroadcastChannel of this name. */
  openLobby(name: string): void
}

export const shippedPlan = (name: string): LoaderPlan => ({
  use: `loadline:${name}`,
  options: null,
  cache: name === 'typescript',
})

export const isShipped = (use: string): boolean => use.startsWith('loadline:')

/** Whether it brings a user's code into the realm where it stands. */
export const isUsers = ({ use, placement }: LoaderPlan): boolean => !placement && !isShipped(use)
