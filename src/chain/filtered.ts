// An entry with a filter. Any request that the filter does not match gets the parent's answer, as if it were not listed.

import { dirname } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { type Matcher, matcherOf } from '../config/filter.ts'
import { loaderRan } from '../files/basis.ts'
import type { Packages } from '../files/packages.ts'
import { pathOfKey } from '../files/paths.ts'
import { type Call, edgeOf } from '../protocol/call.ts'
import type { Filter } from '../protocol/plan.ts'
import { getOrInsert } from '../system/maps.ts'
import type { Answer } from './body.ts'
import type { Hop, Link } from './link.ts'

export function filtered(hop: Hop, matches: Matcher, onSkip?: (call: Call) => void): Hop {
  const marked = markingRuns(hop)
  return async (call, parent) => {
    if (matches.specifier(call.specifier)) return marked(call, parent)
    const found = await parent(call).catch((error) => {
      onSkip?.(call)
      throw error
    })
    if (matches.key(found.key)) return marked(call, answeringOnce(call, found, parent))
    onSkip?.(call)
    return found
  }
}

/** For a loader that packages share. It makes the bodies of a package's own files, so its globs start at their package. */
export function matcherByPackage(filter: Filter, base: string, packages: Packages): Matcher {
  const matchers = new Map<string, Matcher>()
  const matcherAt = (folder: string): Matcher => getOrInsert(matchers, folder, () => matcherOf(filter, folder))
  return {
    specifier: matcherAt(base).specifier,
    key(key) {
      const path = pathOfKey(key)
      return matcherAt((path && packages.ownerOf(dirname(path))?.folder) || base).key(key)
    },
  }
}

/** Only an answer without this mark is kept for later runs, or left to Node. */
export const markingRuns =
  (hop: Hop): Hop =>
  async (call, parent) => {
    const answer = await hop(call, parent)
    return { ...answer, basis: answer.basis + loaderRan }
  }

/** The loader is likely to ask what has just been answered, and the hooks above it must not run twice for that. */
function answeringOnce(asked: Call, found: Answer, parent: Link): Link {
  let isUsed = false
  return (call) => {
    const isSame =
      call.referrer === asked.referrer && edgeOf(call) === edgeOf(asked) && isDeepStrictEqual(call.data, asked.data)
    if (isUsed || !isSame) return parent(call)
    isUsed = true
    return Promise.resolve(found)
  }
}
