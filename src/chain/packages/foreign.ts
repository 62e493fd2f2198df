// A package's loaders see other packages' files under keys of their own. So they do not take those files for theirs,
// and what a shared instance makes of one is never mistaken for what it makes for the file's owner.
import type { Answer } from '../links/link.ts'
import { Source } from '../source.ts'

const suffix = '#foreign'

export const foreignKey = (key: string): string => key + suffix

export const realKey = (key: string): string =>
  key.endsWith(suffix) && key.startsWith('file:') ? key.slice(0, -suffix.length) : key

export function asForeign({ key, source, ...rest }: Answer): Answer {
  const view =
    source &&
    new Source({
      isDerived: true,
      make: async (origin) => source.read(origin),
      layers: (_content, origin) => source.layers(origin),
      sideFiles: () => [key],
      forget: (origin) => source.forget(origin),
    })
  return { ...rest, key: foreignKey(key), source: view }
}
