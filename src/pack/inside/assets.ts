import { Worker, type WorkerOptions } from 'node:worker_threads'

/** The names of what an executable holds. The first three are files of dist/executable. */
export const assets = {
  start: 'start.cjs',
  main: 'main.cjs',
  thread: 'thread.cjs',
  engine: 'quickjs.wasm',
  builtins: 'guest-builtins.json',
  application: 'application.zip',
  preloads: 'preloads.zip',
  settings: 'settings.json',
} as const

/** What was decided when the executable was packed. */
export interface Settings {
  /** The specifier of the entry. */
  key: string
  origin: string | undefined
  /** Specifiers, in order. */
  preload: string[]
}

export const preloadOrigin = 'loadline://loadline-preloads/'

/** A view of the executable's own memory, which must not be written to. */
export function readAsset(name: string): Buffer<ArrayBuffer> {
  const { getRawAsset } = require('node:sea') as typeof import('node:sea')
  return Buffer.from(getRawAsset(name) as ArrayBuffer)
}

// The build puts these in place of the functions of the same names, which read files.

/** A copy, since the caller may patch it. */
export const engineFile = (): Buffer<ArrayBuffer> => Buffer.from(readAsset(assets.engine))

export const builtinsFile = (): Buffer => readAsset(assets.builtins)

export const threadFile = undefined

export const startThread = (options: WorkerOptions): Worker =>
  new Worker(readAsset(assets.start).toString(), { ...options, eval: true })
