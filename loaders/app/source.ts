// What the sources of an application's bytes have in common: their contract, their errors and their rule for links.
// No message here names the source, so that an application fails in the same words wherever its bytes are.
import { type Basis, hasSecretName, type LoaderError, limits } from '../../src/loader/index.ts'
import { denied, failure, secretsAreClosed } from '../errors.ts'

export type Content = string | Uint8Array

export interface AppFile {
  /** Absent: the file's extension decides. */
  type?: string
  /** As a server states it. */
  charset?: string | null
  read(): Content | Promise<Content>
}

interface Redirect {
  /** A URL from the application's root. */
  movedTo: string
}

export type Found = AppFile | Redirect

/** Where an application's bytes are. */
export interface AppSource {
  /** `path` and `query` are an `Address`'s, already checked. Throws `notFound` if there is no such file. */
  find(path: string, query: string): Found | Promise<Found>
  /** What a path's content, or its absence, rests on, if the source is on the disk. */
  basisOf?(path: string): Basis
  /** Lets go of whatever is remembered or held open. The source can still be used. */
  forget?(): void
}

export const outsideRoot = (name: string): LoaderError => denied(name, "it leads outside the application's root.")

export function refuseSecret(path: string, shown = path, isSecret = hasSecretName): void {
  // An archive finds a name by its composed form too.
  if (isSecret(path.normalize())) throw denied(`/${shown}`, secretsAreClosed)
}

export const notFound = (path: string, advice = ''): LoaderError =>
  failure('ERR_MODULE_NOT_FOUND', `The application has no file '/${path}'.${advice}`)

export const unreadable = (path: string): LoaderError =>
  failure('EACCES', `There is no permission to read the application's file '/${path}'.`)

export const badOption = (message: string): LoaderError => failure('ERR_INVALID_ARG_VALUE', message)

export const tooLarge = (path: string): LoaderError =>
  failure('ERR_LIMIT_EXCEEDED', `The application's file '/${path}' is over the limit of ${limits.bodySize} bytes.`)

export function checkSize(path: string, size: number): void {
  if (size > limits.bodySize) throw tooLarge(path)
}

const maxLinks = 40

/**
 * Follows the symbolic links in a path. Nothing outside the root is looked at, so a refusal says nothing of what is
 * there. `targetOf` gives a link's target, with forward slashes, and `undefined` for anything else.
 */
export function followLinks(path: string, targetOf: (path: string) => string | undefined): string {
  const real: string[] = []
  const waiting = path.split('/').reverse()
  let links = 0
  for (let name = waiting.pop(); name !== undefined; name = waiting.pop()) {
    if (name === '..' && real.pop() === undefined) throw outsideRoot(`/${path}`)
    if (name === '' || name === '.' || name === '..') continue
    const target = targetOf([...real, name].join('/'))
    if (target === undefined) real.push(name)
    else if (/^(\/|[a-z]:)/i.test(target)) throw outsideRoot(`/${path}`)
    else if (++links > maxLinks) throw failure('ELOOP', `The links in '/${path}' go round in a circle.`)
    else waiting.push(...target.split('/').reverse())
  }
  const followed = real.join('/')
  if (links > 0) refuseSecret(followed, path)
  return path.endsWith('/') ? `${followed}/` : followed
}
