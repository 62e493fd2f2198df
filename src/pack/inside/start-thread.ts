import { Worker, type WorkerOptions } from 'node:worker_threads'
import { assets, readAsset } from './assets.ts'

export const startThread = (options: WorkerOptions): Worker =>
  new Worker(readAsset(assets.start).toString(), { ...options, eval: true })
