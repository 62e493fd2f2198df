import { Worker, type WorkerOptions } from 'node:worker_threads'

/** An executable has no files, and is built with src/pack/inside/assets.ts in place of this. */
export const threadFile: URL | undefined = new URL('./thread.cjs', import.meta.url)

export const startThread = (options: WorkerOptions): Worker => new Worker(threadFile as URL, options)
