// Above the stack of a fatal error Node quotes the code that ran, and offers no hook to quote the original.
import { readFileSync, writeSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { inspect } from 'node:util'
import { isMainThread } from 'node:worker_threads'
import type { Position } from '../../service/types.ts'

/** Prints a fatal error in Node's stead, if `origins` has the original position of its first frame. */
export function reportUncaught(origins: WeakMap<object, Position>): void {
  if (!isMainThread) return
  process.on('uncaughtExceptionMonitor', (error) => {
    const isHandled = process.listenerCount('uncaughtException') > 0 || process.hasUncaughtExceptionCaptureCallback()
    // Reading the stack is what formats it, and so finds the origin.
    const origin = !isHandled && error?.stack && origins.get(error)
    if (!origin) return
    process.once('uncaughtException', () => {
      const colors = process.stderr.isTTY && process.stderr.hasColors()
      writeSync(2, `${quoteSource(origin)}${inspect(error, { colors, depth: 5 })}\n\nNode.js ${process.version}\n`)
      process.exit(1)
    })
  })
}

function quoteSource({ key, line, column }: Position): string {
  try {
    const text = readFileSync(fileURLToPath(key), 'utf8').split(/\r?\n/)[line - 1]
    if (text === undefined || text.length > 1000) return ''
    return `${key}:${line}\n${text}\n${text.slice(0, column - 1).replace(/[^\t]/g, ' ')}^\n\n`
  } catch {
    // A map may name a source that is not on this machine.
    return ''
  }
}
