// Finds modules by their keys, and by the specifiers that led to them.
import type { ModuleSummary } from '../model.ts'
import { decodeLetters } from '../units.ts'

/** An accent may be typed, stored or escaped in several ways. */
const plain = (text: string): string => decodeLetters(text).normalize()

const lastPart = (name: string): string => name.slice(name.lastIndexOf('/') + 1)

/** The modules with a name that holds every word of the query, each with how exact the match is. */
export function search(modules: readonly ModuleSummary[], query: string): Map<ModuleSummary, number> {
  const wanted = plain(query.trim())
  const words = wanted.toLowerCase().split(/\s+/)
  const found = new Map<ModuleSummary, number>()
  for (const module of modules) {
    const specifiers = module.spans.filter(({ isImport }) => isImport).map(({ specifier }) => specifier)
    const names = [...new Set([module.name, ...specifiers])].map(plain)
    if (!names.some((name) => words.every((word) => name.toLowerCase().includes(word)))) continue
    const files = names.map(lastPart)
    const ways = [
      names[0] === wanted,
      names.includes(wanted),
      files.includes(wanted),
      files.some((file) =>
        [file, file.replace(/\.\w+$/, '')].some((name) => name.toLowerCase() === wanted.toLowerCase()),
      ),
    ]
    found.set(module, wanted && ways.includes(true) ? ways.length - ways.indexOf(true) : 0)
  }
  return found
}
