import { pathFrom } from '../../../src/loader/index.ts'
import { badOption } from '../errors.ts'
import { assetBytes, fileBytes } from '../zip/bytes.ts'
import { archiveSource } from './archive.ts'
import { folderSource } from './folder.ts'
import { type Files, memorySource } from './memory.ts'
import { serverSource } from './server.ts'
import type { AppSource } from './source.ts'

/** Exactly one of the first five. */
export interface SourceOptions {
  folder?: string | URL
  archive?: string | URL
  files?: Files
  server?: string | URL
  /** The name of a single executable's asset that holds the archive. */
  asset?: string
  /** Milliseconds for one answer from `server`. */
  timeout?: number
}

const kinds = ['folder', 'archive', 'files', 'server', 'asset']

export function openSource({ timeout, ...options }: SourceOptions, base: string): AppSource {
  const given = Object.entries(options).filter(([, value]) => value !== undefined)
  const [kind = '', value] = given[0] ?? []
  if (given.length !== 1 || !kinds.includes(kind)) {
    const names = given.map(([name]) => name).join(', ') || 'none'
    throw badOption(`the options must have exactly one of ${kinds.join(', ')}, and have ${names}`)
  }
  if (kind === 'files') return memorySource(value as Files)
  if (!(value instanceof URL) && (typeof value !== 'string' || value === '')) {
    throw badOption(`${kind} must be a URL or a string that is not empty`)
  }
  const place = String(value)
  if (kind === 'server') return serverSource(place, timeout)
  if (kind === 'asset') return archiveSource(() => assetBytes(place))
  const path = pathFrom(base, place)
  return kind === 'folder' ? folderSource(path) : archiveSource(() => fileBytes(path))
}
