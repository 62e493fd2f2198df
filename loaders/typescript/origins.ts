// The imports that oxc's output may be wrong to keep. That output has one way to write each form, with no comment inside
// a name or a member. Its words name suspects, and the lexer says which of them are imports.
import { type Links, linksOf } from './oxc.ts'

/** A name as another module exports it. */
export interface Imported {
  readonly specifier: string
  readonly name: string
}

const letter = String.raw`[\w$\u0080-\uffff]`
const words = new RegExp(`${letter}+`, 'g')
const nameAlone = new RegExp(`\\s+(${letter}+);`, 'y')
/** No call follows, since a member of an enum is no function. */
const member = String.raw`\??\.${letter}+(?!${letter}|\()`
const index = String.raw`(?:\?\.)?\[`
/** A name, and one or two members. */
const reads = new RegExp(`(?<!${letter})${letter}+(?:${member}(?:${member}|${index})?|${index})`, 'g')

/** By the name that it is exported under. */
export function reexportsOf(code: string, links: Links): Map<string, Imported> {
  const reexports = new Map<string, Imported>()
  for (const entry of links.exports) {
    if (entry.type === 'reexport' && entry.importName !== null) {
      reexports.set(entry.name, { specifier: entry.from, name: entry.importName })
    } else if (entry.type === 'direct' && entry.name === 'default') {
      nameAlone.lastIndex = entry.end
      const alone = nameAlone.exec(code)?.[1]
      const [origin] = alone ? originsOf([alone], importStatements(code, links)) : []
      if (origin?.importName) reexports.set('default', { specifier: origin.from, name: origin.importName })
    }
  }
  return reexports
}

/** The imports that are read as `Kind` is in `Kind.Open`, or in `all.Kind.Open` where `all` is a whole module. */
export function likeEnums(code: string, links: Links): Imported[] {
  const statements = importStatements(code, links)
  const locals = new Set(statements.match(words))
  if (locals.size === 0) return []
  /** By local name, those of its members that are read from in turn. */
  const read = new Map<string, Set<string>>()
  for (const chain of new Set(code.match(reads))) {
    const local = chain.slice(0, chain.search(/[?.[]/))
    if (!locals.has(local)) continue
    const [, member, inner] = chain.split(/\??\.\[?|\[/)
    const members = read.get(local) ?? new Set()
    read.set(local, member && inner !== undefined ? members.add(member) : members)
  }
  return originsOf([...read.keys()], statements).flatMap(({ name: local, from: specifier, importName }) =>
    (importName === null ? [...(read.get(local) ?? [])] : [importName]).map((name) => ({ specifier, name })),
  )
}

/** The lexer tells where a name comes from only if it is exported again. */
function originsOf(locals: readonly string[], statements: string) {
  if (locals.length === 0) return []
  return linksOf(`${statements};export { ${locals.join()} }`).exports.filter((entry) => entry.type === 'reexport')
}

const importStatements = (code: string, { imports }: Links): string =>
  imports
    .filter(({ type, importStart }) => type === 'static' && code.startsWith('import', importStart))
    .map(({ importStart, importEnd }) => code.slice(importStart, importEnd))
    .join(';')
