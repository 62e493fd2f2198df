// What `Intl.Segmenter` gives. V8 may copy its whole input for each segment, so the host is sent a window at a time.
import type { Segment } from '../../globals/web/intl.ts'

const usualWindow = 2048
/** A boundary depends on what follows it, so those near the end of a window are found again from the next. */
const margin = 256

export function segmentsOf(input: string, recipe: string, call: <T>(name: string, ...args: unknown[]) => T): object {
  const describe = ([start, end, isWordLike]: Segment, offset: number) => ({
    segment: input.slice(offset + start, offset + end),
    index: offset + start,
    input,
    ...(isWordLike !== null && { isWordLike }),
  })

  return {
    containing(position: number): object | undefined {
      const index = Math.trunc(Number(position)) || 0
      return index >= 0 && index < input.length ? describe(call('segmentAt', recipe, input, index), 0) : undefined
    },

    *[Symbol.iterator](): Generator<object> {
      for (let offset = 0, size = usualWindow; offset < input.length; ) {
        const isLast = offset + size >= input.length
        const found = call<Segment[]>('segments', recipe, input.slice(offset, offset + size))
        const sure = isLast ? found : found.filter(([, end]) => end <= size - margin)
        for (const segment of sure) yield describe(segment, offset)
        offset += sure.at(-1)?.[1] ?? 0
        size = sure.length > 0 ? usualWindow : 2 * size
      }
    },
  }
}
