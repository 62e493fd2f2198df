// Prints a failure for the author of the program or loader: its causes, their frames and the importers.

import { fileURLToPath } from 'node:url'
import { printableLines } from './terminal.ts'

export const exitStatus = { failed: 1, badUsage: 2 } as const

interface Failure extends Error {
  code?: unknown
  loader?: string
  /** Keys, from the failing module up to the entry. */
  importers?: readonly string[]
}

export function reportFailure(error: unknown): void {
  process.exitCode = exitStatus.failed
  console.error(printableLines(describeFailure(error)))
}

export function describeFailure(error: unknown): string {
  const failures = causeChain(error)
  const lines: string[] = []
  for (const failure of failures) {
    // A wrapper often repeats the message and frames of its cause.
    const printed = lines.join('\n')
    const frames = failure instanceof Error ? userFrames(failure).filter((frame) => !lines.includes(frame)) : []
    const isRepeat = failure instanceof Error && printed.includes(failure.message) && printed.includes(codeOf(failure))
    if (lines.length === 0) lines.push(headline(failure))
    else if (frames.length > 0 || !isRepeat) lines.push(`Caused by: ${headline(failure)}`)
    lines.push(...frames)
  }
  const errors: Failure[] = failures.filter((failure) => failure instanceof Error)
  const blaming = errors.find(({ loader, message }) => loader && !message.includes(loader))
  if (blaming) lines.push(`  from the loader ${blaming.loader}`)
  const importers = errors.find((failure) => failure.importers)?.importers ?? []
  lines.push(...importers.map((key, index) => `  ${index === 0 ? 'in' : 'imported by'} ${key}`))
  return lines.join('\n')
}

function causeChain(error: unknown): unknown[] {
  // A set's iterator visits what is added meanwhile, and ends at a circular cause.
  const chain = new Set([error])
  for (const failure of chain) {
    if (failure instanceof Error && failure.cause !== undefined) chain.add(failure.cause)
  }
  return [...chain]
}

const codeOf = ({ code }: Failure): string => (code === undefined ? '' : ` [${code}]`)

function headline(failure: unknown): string {
  if (failure instanceof Error) return `${failure.name}${codeOf(failure)}: ${failure.message}`
  return process.getBuiltinModule('node:util').inspect(failure)
}

/** The frames that have a position in a file that is not ours, Node's or the engine's. */
function userFrames({ stack, message }: Error): string[] {
  const ownFolder = new URL('.', import.meta.url)
  const ownPrefixes = [ownFolder.href, fileURLToPath(ownFolder)]
  const platform =
    /[ (](node|wasm|loadline):(?!\/\/)|node_modules[/\\](@jitl|quickjs-emscripten(-core)?|comlink|commander)[/\\]/
  const messageLines = message.split('\n')
  return String(stack)
    .split('\n')
    .filter((line) => /^\s+at .*:\d+\)?$/.test(line) && !messageLines.includes(line))
    .filter((frame) => !platform.test(frame) && !ownPrefixes.some((prefix) => frame.includes(prefix)))
}
