// A sort compares often, and a call to the host is slow. Most texts differ in a plain ASCII character, which is decided here.
import type { AsciiOrder } from '../../globals/web/intl.ts'

export type Compare = (first: string, second: string) => number

/** `onHost` decides whatever the order does not. */
export function comparing(order: AsciiOrder | undefined, onHost: Compare): Compare {
  if (!order) return onHost
  const { ranks, lowerToUpper } = order
  return (first, second) => {
    if (first === second) return 0
    let byCase = 0
    for (let at = 0; ; at++) {
      // Past the end of a text, -1 sorts before every character.
      const left = at < first.length ? first.charCodeAt(at) : -1
      const right = at < second.length ? second.charCodeAt(at) : -1
      const leftRank = left < 0 ? left : ranks[left]
      const rightRank = right < 0 ? right : ranks[right]
      if (!leftRank || !rightRank) return onHost(first, second)
      if (leftRank !== rightRank) return leftRank < rightRank ? -1 : 1
      if (left < 0) return byCase
      if (byCase === 0 && left !== right) byCase = left > right ? lowerToUpper : 0 - lowerToUpper
    }
  }
}
