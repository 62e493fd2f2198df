import type { InspectOptions } from 'node:util'
import { writeFully } from '../../../system/output.ts'
import { asRecord, asText, type HostFunctions, oneOf } from './arguments.ts'
import { revive } from './revive.ts'

export interface OutputOptions {
  stdout?: (text: string) => void
  stderr?: (text: string) => void
  /** Gives the stack frames in a text their original positions. */
  mapFrames(text: string): string
  /** Ends the program, once nobody reads what it writes. */
  exit(): void
}

interface Output {
  write(output: string | Uint8Array): void
  hasColors(): boolean
}

// Importing it as an ES module would read every export, and so load parts of Node that no run needs.
const util = process.getBuiltinModule('node:util')

function descriptorOutput(fd: 1 | 2, exit: () => void): Output {
  let hasColors: boolean | undefined
  const detectColors = (): boolean => {
    const { fstatSync } = require('node:fs') as typeof import('node:fs')
    const isForced = process.env.FORCE_COLOR !== undefined
    if (!isForced && !fstatSync(fd).isCharacterDevice()) return false
    const { isatty, WriteStream } = require('node:tty') as typeof import('node:tty')
    return (isForced || isatty(fd)) && WriteStream.prototype.getColorDepth() > 2
  }
  return { write: (output) => writeFully(fd, output) || exit(), hasColors: () => (hasColors ??= detectColors()) }
}

function callbackOutput(callback: (text: string) => void): Output {
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true })
  return {
    write: (output) => callback(typeof output === 'string' ? output : decoder.decode(output, { stream: true })),
    hasColors: () => false,
  }
}

const layoutOptions = [
  'depth',
  'showHidden',
  'colors',
  'maxArrayLength',
  'maxStringLength',
  'breakLength',
  'compact',
  'sorted',
  'numericSeparator',
]

function inspectOptions(sent: unknown): InspectOptions {
  const isAllowed = ([name, value]: [string, unknown]) =>
    layoutOptions.includes(name) && (value === null || typeof value === 'number' || typeof value === 'boolean')
  return Object.fromEntries(Object.entries(asRecord(sent)).filter(isAllowed))
}

function table(rows: unknown, columns: unknown): string {
  const { Console } = require('node:console') as typeof import('node:console')
  const printer = new Console(new (require('node:stream') as typeof import('node:stream')).Writable())
  let text = ''
  printer.log = (drawn: unknown) => {
    text = util.format(drawn)
  }
  printer.table(rows, columns as string[] | undefined)
  return text
}

/** Node lays out what a guest prints, from a snapshot of its values. */
export function consoleFunctions({ stdout, stderr, mapFrames, exit }: OutputOptions): HostFunctions {
  const outputs = {
    stdout: stdout ? callbackOutput(stdout) : descriptorOutput(1, exit),
    stderr: stderr ? callbackOutput(stderr) : descriptorOutput(2, exit),
  }
  return {
    print(stream, indent, snapshot) {
      const output = oneOf(outputs, stream)
      const values = revive(snapshot)
      const [first] = values
      const text =
        values.length === 1 && typeof first === 'string'
          ? first
          : util.formatWithOptions({ colors: output.hasColors() }, ...values)
      const margin = asText(indent)
      output.write(mapFrames(`${margin}${margin ? text.replaceAll('\n', () => `\n${margin}`) : text}\n`))
    },
    write(stream, chunk, encoding) {
      const text = asText(chunk)
      oneOf(outputs, stream).write(encoding === null ? mapFrames(text) : Buffer.from(text, encoding as BufferEncoding))
    },
    inspect: (snapshot, options) => util.inspect(revive(snapshot)[0], inspectOptions(options)),
    table(snapshot) {
      const [rows, columns] = revive(snapshot)
      return table(rows, columns)
    },
  }
}
