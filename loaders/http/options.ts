import {
  checkOptions,
  limits,
  type OptionRule,
  optional,
  pathFrom,
  pathRule,
  realPath,
} from '../../src/loader/index.ts'
import { AllowList, isHostAndPort } from './allow-list.ts'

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

const amount = (unit: string, most: number): OptionRule => [
  `a whole number of ${unit} from 1 to ${most}`,
  (value) => Number.isInteger(value) && Number(value) >= 1 && Number(value) <= most,
]

export function settingsOf(options: HttpOptions, base: string): Settings {
  checkOptions(options, {
    allow: [
      "a list of hosts, each with an optional port, such as ['esm.sh', 'localhost:8080']",
      (value) => Array.isArray(value) && value.every(isHostAndPort),
    ],
    offline: optional(['true or false', (value) => typeof value === 'boolean']),
    lock: optional(pathRule),
    timeout: optional(amount('milliseconds', 2 ** 31 - 1)),
    maxSize: optional(amount('bytes', limits.bodySize)),
  })
  // The default timeout is under a request's own, so that the error can name the server.
  const { allow, offline = false, lock, timeout = 25_000, maxSize = 32 * 1024 * 1024 } = options
  return { allow: new AllowList(allow), offline, lock: lock && realPath(pathFrom(base, lock)), timeout, maxSize }
}
