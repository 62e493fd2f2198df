import { isAbsolute, relative, sep } from 'node:path'
import { printable } from '../printable.ts'

export const toJson = (value: object): string => printable(JSON.stringify(value))

export function duration(milliseconds: number): string {
  if (milliseconds < 0.9995) return `${(milliseconds * 1000).toFixed(milliseconds < 0.01 ? 1 : 0)} µs`
  return `${milliseconds.toFixed(milliseconds < 10 ? 2 : milliseconds < 100 ? 1 : 0)} ms`
}

/** The command makes a loader's path absolute, and the user knows it by the short one. */
export function loaderName(use: string): string {
  const path = isAbsolute(use) ? relative(process.cwd(), use) : '..'
  return printable(path.startsWith('..') || isAbsolute(path) ? use : `.${sep}${path}`)
}

/** One line that is written over, on a terminal only. An empty step clears it. */
export function showProgress(step: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${step && `${step}…`}`)
}
