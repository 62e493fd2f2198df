/**
 * What an answer or a body rests on: facts, one after another. A fact names a path with a stamp of what was seen
 * there, or the key of another module. It is text, so that two are joined with `+` at no cost, and so that it crosses
 * threads and goes to the disk cache as it is.
 */
export type Basis = string

/** A name may hold any character, and a stamp any but NUL. */
export const fact = (name: string, stamp = ''): Basis => `${name.length} ${name}${stamp}\0`

/** Each fact once. */
export function factsOf(basis: Basis): [name: string, stamp: string][] {
  const facts = new Map<string, [string, string]>()
  for (let start = 0; start < basis.length; ) {
    const nameStart = basis.indexOf(' ', start) + 1 || basis.length
    const nameEnd = nameStart + (Number(basis.slice(start, nameStart)) >>> 0)
    const end = basis.indexOf('\0', nameEnd) + 1 || basis.length
    facts.set(basis.slice(start, end), [basis.slice(nameStart, nameEnd), basis.slice(nameEnd, end - 1)])
    start = end
  }
  return [...facts.values()]
}

export const namesIn = (basis: Basis): string[] => factsOf(basis).map(([name]) => name)

/** The same facts, each once, perhaps with other stamps. */
export function restamped(basis: Basis, stampOf = (_name: string, stamp: string): string => stamp): Basis {
  return factsOf(basis)
    .map(([name, stamp]) => fact(name, stampOf(name, stamp)))
    .join('')
}

/** Starts the stamp of a fact that only led to one of a body's inputs, such as a package.json. It is no side file. */
export const indirect = '~'

export const indirectly = (basis: Basis): Basis =>
  restamped(basis, (_name, stamp) => (stamp[0] === indirect ? stamp : indirect + stamp))

/** A user's loader had a part in the answer, so that it holds for this run alone. */
export const loaderRan: Basis = fact('loadline:loader', indirect)

/** The answer depends on more of its referrer than the folder, so a neighbour may get another. */
export const ofReferrer: Basis = fact('loadline:referrer', indirect)

export const sideFilesIn = (basis: Basis): string[] =>
  factsOf(basis).flatMap(([name, stamp]) => (stamp.startsWith(indirect) ? [] : name))

/** A symbol, so that it is not among the fields of an error that its receiver sees. Bundles must agree on it. */
const ofError = Symbol.for('loadline.basis')

/** Notes on an error what the failure rests on: a change there may mend it. */
export function attachBasis<Thrown>(error: Thrown, basis: Basis): Thrown {
  if (error instanceof Error) Reflect.defineProperty(error, ofError, { value: basis, configurable: true })
  return error
}

export const basisOfError = (error: unknown): Basis => Object(error)[ofError] ?? ''
