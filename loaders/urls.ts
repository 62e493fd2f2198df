// What a specifier or a key says by itself, for the loaders that deal in URLs.

/** The URL that a specifier stands for with no import map. A bare one has none. */
export const urlOf = (specifier: string, base: string | undefined): URL | undefined =>
  URL.parse(specifier, /^\.{0,2}\//.test(specifier) ? base : undefined) ?? undefined

export const isHttp = (url: string): boolean => /^https?:/i.test(url)

const remoteMark = '#remote'

/** The key of a `data:` module that remote code imported. It differs from the key that local code gets. */
export const asRemote = (key: string): string => (key.endsWith(remoteMark) ? key : key + remoteMark)

/** Whether a key's code is from the network. It is told from the key alone, so a restart forgets nothing. */
export const isRemote = (key: string): boolean => isHttp(key) || (key.startsWith('data:') && key.endsWith(remoteMark))
