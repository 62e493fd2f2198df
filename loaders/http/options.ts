import { resolve } from 'node:path'
import { limits, pathOfKey } from '../../src/loader/index.ts'
import { AllowList } from './allow-list.ts'
import { badOption } from './errors.ts'

export interface HttpOptions {
  /** The hosts that may be reached, each with an optional port. */
  allow: string[]
  /** Whether to use the cache alone, however stale. */
  offline?: boolean
  /** The lock file, as a path from the root or a `file:` URL. */
  lock?: string | URL
  /** Milliseconds for one response. */
  timeout?: number
  /** Bytes in one module, after decompression. */
  maxSize?: number
}

export interface Settings extends Required<Omit<HttpOptions, 'allow' | 'lock'>> {
  allow: AllowList
  lock: string | undefined
}

/** The default timeout is under a request's own, so that the error can name the server. */
export function settingsOf(options: HttpOptions, base: string): Settings {
  const { allow, offline = false, lock, timeout = 25_000, maxSize = 32 * 1024 * 1024, ...others } = options
  const [unknown] = Object.keys(others)
  if (unknown)
    throw badOption(`there is no option '${unknown}'. The options are allow, offline, lock, timeout and maxSize`)
  if (typeof offline !== 'boolean') throw badOption('offline must be true or false')
  if (lock !== undefined && !(lock instanceof URL || (typeof lock === 'string' && lock !== ''))) {
    throw badOption('lock must be the path of a file')
  }
  return {
    allow: new AllowList(allow),
    offline,
    lock: lock && (pathOfKey(String(lock)) ?? resolve(base, String(lock))),
    timeout: amount(timeout, 2 ** 31 - 1, 'timeout must be a whole number of milliseconds'),
    maxSize: amount(maxSize, limits.bodySize, 'maxSize must be a whole number of bytes'),
  }
}

function amount(value: number, most: number, rule: string): number {
  if (!Number.isInteger(value) || value < 1 || value > most) throw badOption(`${rule} from 1 to ${most}`)
  return value
}
