import type { InspectOptions } from 'node:util'
import { writeFully } from '../../../system/output.ts'
import type { Budget } from '../budget.ts'
import { asRecord, asText, type Guest, type HostFunctions, oneOf } from './arguments.ts'
import { indexOf, type Layout, linesOf, PrintWeight, usualLayout } from './print-weight.ts'
import { revive } from './revive.ts'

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

/** Deeper than this, Node's own stack would end the printing. */
const deepest = 1000

function inspectOptions(sent: unknown): InspectOptions & Layout {
  const isAllowed = ([name, value]: [string, unknown]) =>
    layoutOptions.includes(name) && (value === null || typeof value === 'number' || typeof value === 'boolean')
  const options = { ...usualLayout, ...Object.fromEntries(Object.entries(asRecord(sent)).filter(isAllowed)) }
  const { depth, maxArrayLength, breakLength } = options
  return {
    ...options,
    depth: Math.min(depth ?? deepest, deepest),
    maxArrayLength: Math.max(maxArrayLength ?? Infinity, 0),
    breakLength: Math.max(breakLength, 0),
  }
}

/** Weighs the arguments of `console.log`, each as its place in the format string has it printed. */
function weighArguments(weight: PrintWeight, budget: Budget, layout: Layout): void {
  const [format] = weight.values
  const placeholder = /%[sdifjoOc%]/g
  const text = typeof format === 'string' && weight.values.length > 1 ? format : ''
  budget.affordEach(text, /%/g, 64, 'print a value')
  const specifiers = (text.match(placeholder) ?? []).filter((specifier) => specifier !== '%%')
  for (const [index, value] of weight.values.entries()) {
    const specifier = specifiers[index - 1] ?? ''
    if (indexOf(value) === undefined && specifier !== '%O') continue
    // The guest makes these conversions itself. Here they would follow every way through the objects.
    if (/[difj]/.test(specifier)) throw new TypeError(`The host expected no object for ${specifier}`)
    weight.add(value, specifier === '%o' ? { ...layout, depth: 4 } : { ...layout, depth: Math.max(layout.depth, 0) })
  }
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
export function consoleFunctions({ stdout, stderr, budget, exit }: Guest): HostFunctions {
  const outputs = {
    stdout: stdout ? callbackOutput(stdout) : descriptorOutput(1, exit),
    stderr: stderr ? callbackOutput(stderr) : descriptorOutput(2, exit),
  }
  function format(snapshot: unknown, sent: unknown = {}, hasColors = () => false): string {
    const options = inspectOptions(sent)
    weighArguments(new PrintWeight(snapshot, budget), budget, options)
    const values = revive(snapshot, budget.guard)
    const [first] = values
    if (values.length === 1 && typeof first === 'string') return first
    return util.formatWithOptions({ colors: hasColors(), ...options }, ...values)
  }
  return {
    format: (snapshot, options) => format(snapshot, options),
    print(stream, indent, snapshot, options) {
      const output = oneOf(outputs, stream)
      const text = format(snapshot, options, output.hasColors)
      const margin = asText(indent)
      if (margin) budget.afford(linesOf(text) * (64 + 2 * margin.length), 'print a value')
      output.write(`${margin}${margin ? text.replaceAll('\n', () => `\n${margin}`) : text}\n`)
    },
    write(stream, chunk, encoding) {
      const text = asText(chunk)
      oneOf(outputs, stream).write(encoding === null ? text : Buffer.from(text, encoding as BufferEncoding))
    },
    table(snapshot) {
      new PrintWeight(snapshot, budget).addTable()
      const [rows, columns] = revive(snapshot, budget.guard)
      return table(rows, columns)
    },
  }
}
