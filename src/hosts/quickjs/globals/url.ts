import { asList, asText, type HostFunctions } from './arguments.ts'
import { URL_PARTS, type UrlParts } from './contract.ts'

const partsOf = (url: URL) => Object.fromEntries(URL_PARTS.map((part) => [part, url[part]])) as UrlParts

const toQuery = (pairs: unknown) =>
  new URLSearchParams(asList(pairs).map((pair) => asList(pair).map(asText) as [string, string]))

function inspect(value: unknown, depth: unknown): string {
  return (require('node:util') as typeof import('node:util')).inspect(value, { depth: Number(depth) })
}

/** Parsing and serialising, by the host's URL. The guest keeps all the state. */
export const urlFunctions: HostFunctions = {
  parseUrl: (input, base) => partsOf(new URL(asText(input), base === null ? undefined : asText(base))),
  changeUrl(href, part, value) {
    const url = new URL(asText(href))
    const known = URL_PARTS.find((name) => name === part)
    if (known) Reflect.set(url, known, asText(value))
    return partsOf(url)
  },
  parseQuery: (query) => [...new URLSearchParams(asText(query))],
  formatQuery: (pairs) => toQuery(pairs).toString(),
  inspectUrl: (href, depth) => inspect(new URL(asText(href)), depth),
  inspectQuery: (pairs, depth) => inspect(toQuery(pairs), depth),
}
