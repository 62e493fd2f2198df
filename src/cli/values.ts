// Parsers of option values. commander reports what they throw as bad usage.
import { existsSync, realpathSync, statSync } from 'node:fs'
import { resolve } from 'node:path'
import { type Command, InvalidArgumentError } from 'commander'
import type { LoaderEntry } from '../index.ts'
import { isRelative } from './locations.ts'

const bytesPerUnit = { '': 1, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30 }
const longestTimer = 2 ** 31 - 1

/** Not a number, if the text is no size. */
function toBytes(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?(?:([kmg])(?:i?b)?|b)?$/.exec(text.toLowerCase()) ?? []
  return Math.floor(Number(amount) * bytesPerUnit[unit as keyof typeof bytesPerUnit])
}

export function sizeParser(least: string, most: string): (text: string) => number {
  return (text) => {
    const bytes = toBytes(text)
    if (bytes >= toBytes(least) && bytes <= toBytes(most)) return bytes
    throw new InvalidArgumentError(`Expected a size from ${least} to ${most}.`)
  }
}

export function parseMilliseconds(text: string): number {
  const milliseconds = Number(text)
  if (milliseconds >= 1 && milliseconds <= longestTimer) return milliseconds
  throw new InvalidArgumentError(`Expected a number of milliseconds from 1 to ${longestTimer}.`)
}

export function parseFolder(text: string): string {
  if (existsSync(text) && statSync(text).isDirectory()) return realpathSync(text)
  throw new InvalidArgumentError('There is no such folder.')
}

export const collectNames = (name: string, earlier: string[] = []): string[] => [...earlier, name]

export function collectConditions(text: string, earlier: string[] = []): string[] {
  const conditions = text.split(',').map((name) => name.trim())
  if (conditions.includes('')) throw new InvalidArgumentError('Expected names, such as browser,development.')
  return [...earlier, ...conditions]
}

export function collectLoader(command: Command, text: string, earlier: LoaderEntry[] = []): LoaderEntry[] {
  if (text.trim() === '') throw new InvalidArgumentError('Expected a path, a package name or a JSON entry.')
  return [...earlier, /^\s*[{[]/.test(text) ? parseLoaderEntry(command, text) : anchorLoader(text)]
}

/** It words its own errors, because commander's and the parser's quote the argument, which may hold a token. */
function parseLoaderEntry(command: Command, json: string): LoaderEntry {
  let entry: object
  try {
    entry = JSON.parse(json)
  } catch {
    command.error('error: a --loader entry is not JSON. Check its quotes, commas and brackets.')
  }
  if ('use' in entry || 'group' in entry || 'remote' in entry) return anchorEntry(entry) as LoaderEntry
  command.error('error: a --loader entry needs "use", "group" or "remote", as in {"use":"./loader.js","options":{}}')
}

/** What is malformed is left for the service to refuse. */
function anchorEntry(entry: unknown): unknown {
  if (typeof entry === 'string') return anchorLoader(entry)
  const { use, group } = Object(entry)
  if (typeof use === 'string') return { ...(entry as object), use: anchorLoader(use) }
  return Array.isArray(group) ? { ...(entry as object), group: group.map(anchorEntry) } : entry
}

/** The service resolves loaders against the root, but a path in a command means the working folder. */
function anchorLoader(name: string): string {
  return isRelative(name) || (existsSync(name) && statSync(name).isFile()) ? resolve(name) : name
}
