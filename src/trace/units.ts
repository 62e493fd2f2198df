// Figures and names as a reader gets them.
import { orNothing } from '../system/or-nothing.ts'

/** To three digits. */
export function duration(microseconds: number): string {
  if (microseconds < 999.5) return `${Number(microseconds.toPrecision(3))} µs`
  return microseconds < 999_500 ? `${(microseconds / 1e3).toPrecision(3)} ms` : `${(microseconds / 1e6).toFixed(2)} s`
}

export function size(bytes: number): string {
  if (bytes < 0) return ''
  if (bytes < 1024) return `${bytes} B`
  return bytes < 1024 ** 2 ? `${(bytes / 1024).toFixed(1)} KB` : `${(bytes / 1024 ** 2).toFixed(1)} MB`
}

export const whole = (amount: number): string => amount.toLocaleString('en')

export const count = (amount: number, noun: string): string => `${whole(amount)} ${noun}${amount === 1 ? '' : 's'}`

export const percent = (part: number, total: number): string => (total ? `${Math.floor((100 * part) / total)}%` : '–')

/** Where the file's own name begins. That of a failed import may be followed by `from` and its importer. */
export function fileStart(name: string): number {
  const [own = ''] = name.split(' from ', 1)
  return own.lastIndexOf('/', own.length - 2) + 1
}

/** Decodes the spaces and the letters beyond ASCII that URLs escape. Other escapes stay, as they may mean something. */
export const decodeLetters = (text: string): string =>
  text.replace(/(?:%(?:20|[89a-f][\da-f]))+/gi, (run) => orNothing(() => decodeURIComponent(run)) ?? run)
