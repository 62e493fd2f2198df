import { extname } from 'node:path/posix'
import {
  attachBasis,
  type Basis,
  isCompiledSource,
  type LoaderResult,
  quote,
  type Transformed,
  typeByExtension,
  types,
} from '../../src/loader/index.ts'
import { failure, restingOn } from '../errors.ts'
import { ImportMap } from '../import-maps.ts'
import { type Address, encodePath, hasScheme, isPath, type Origin } from './origin.ts'
import { decodePage, type Page, readPage } from './page.ts'
import { type AppFile, type AppSource, type Found, notFound } from './source.ts'

const pagePath = 'index.html'
const inlineQuery = '?inline-script='
/** Vite's development server adds this to every page, to update it over a WebSocket. */
const hotReloadClient = '/@vite/client'
const maxRedirects = 10
/** An application whose entry is named needs no page, and servers have several ways to say that they have none. */
const withoutPage = new Set<unknown>(['ERR_MODULE_NOT_FOUND', 'EACCES', 'ERR_IMPORT_DENIED'])

/** The modules of one application. */
export function openApplication(origin: Origin, source: AppSource) {
  const basisOf = (path: string): Basis => source.basisOf?.(path) ?? ''
  /** index.html as it was last read. */
  let lastHtml: string | undefined
  let pageBasis: Basis | undefined
  let pageMap: Promise<ImportMap | undefined> | undefined

  async function fileAt(address: Address): Promise<LoaderResult> {
    const { key, path, file } = await find(address)
    // A bundler's output needs no compiler and has no addons.
    const known = isCompiledSource(path) || path.endsWith('.node') ? undefined : typeByExtension.get(extname(path))
    const read = async (): Promise<Transformed> => ({ code: await file.read() })
    return { key, type: file.type ?? known ?? types.unknown, body: () => restingOn(basisOf(path), read()) }
  }

  /** Any answer may rest on the page, for its entries, its base or its import map. */
  function basisOfPage(): Basis {
    pageBasis ??= basisOf(pagePath)
    return pageBasis
  }

  /** A file, or one of the page's inline scripts. */
  async function moduleAt(address: Address): Promise<LoaderResult> {
    const { key, path, query } = address
    if (path !== pagePath || !query.startsWith(inlineQuery)) return fileAt(address)
    const inline = (await currentPage()).scripts.filter((script) => 'code' in script)
    const script = inline[Number(query.slice(inlineQuery.length)) - 1]
    if (!script) throw notFound(path + query)
    return { key, type: types.javascript, body: script.code }
  }

  /** Specifiers, from the root, for the page's module scripts in order. */
  async function entries(): Promise<[string, ...string[]]> {
    const page = await currentPage().catch((error: NodeJS.ErrnoException) => {
      throw error.code === 'ERR_MODULE_NOT_FOUND' ? noEntry(`The application has no ${pagePath}`) : error
    })
    if (page.classicScripts.length > 0) warnOfSkipped(page.classicScripts)
    let inline = 0
    const [first, ...others] = page.scripts
      .map((script) => ('src' in script ? specifierOf(script.src, page) : `./${pagePath}${inlineQuery}${++inline}`))
      .filter((specifier) => !specifier.endsWith(hotReloadClient))
    if (first === undefined) throw noEntry(`The application's ${pagePath} has no <script type="module">`)
    if (origin.has(first)) await checkBase(origin.locate(first))
    return [first, ...others]
  }

  /** An inline script's paths are relative to the page's `<base>`. Any other module's specifier stays as it is. */
  async function rebase(specifier: string, referrer: string | null): Promise<string> {
    const isInline = referrer?.startsWith(origin.root + pagePath + inlineQuery)
    if (!isInline || !isPath(specifier)) return specifier
    const page = await currentPage()
    return page.base ? specifierOf(specifier, page) : specifier
  }

  /** The page's import maps as one, if there is a page and it has any. */
  function importMap(): Promise<ImportMap | undefined> {
    pageMap ??= readImportMap().catch((error: NodeJS.ErrnoException) => {
      if (withoutPage.has(error.code)) return undefined
      forget()
      throw error
    })
    return pageMap
  }

  function forget(): void {
    lastHtml = pageBasis = pageMap = undefined
    source.forget?.()
  }

  /** A build for `/shop/` names `/shop/main.js` in its page, and holds `main.js`. This says which origin it needs. */
  async function checkBase({ path, query }: Address): Promise<void> {
    const exists = (candidate: string): Promise<boolean> =>
      look(candidate, query).then(Boolean, (error) =>
        error.code === 'ERR_MODULE_NOT_FOUND' ? false : Promise.reject(error),
      )
    if (!path.includes('/') || (await exists(path))) return
    for (const { index } of path.matchAll(/\/(?!$)/g)) {
      if (!(await exists(path.slice(index + 1)))) continue
      const base = encodePath(path.slice(0, index + 1))
      const advice = `It seems to be built for the base /${base}: give it --origin ${origin.root}${base}`
      throw attachBasis(notFound(path, ` ${advice}`), basisOf(path))
    }
  }

  async function readImportMap(): Promise<ImportMap | undefined> {
    const html = lastHtml ?? (await readHtml())
    // With an entry of its own, most applications then never load the parser.
    if (!/importmap/i.test(html)) return undefined
    const { base = '', importMaps } = readPage(html)
    const baseUrl = new URL(base, origin.root + pagePath).href
    return importMaps.reduce((map, json) => map.add(json, baseUrl, pagePath), new ImportMap())
  }

  /** In HTML, unlike in an import, `main.js` is a relative URL. */
  function specifierOf(src: string, { base = '' }: Page): string {
    const { root } = origin
    if (hasScheme(src) || src.startsWith('//')) return src
    const baseUrl = new URL(base, root).href
    return origin.has(baseUrl) ? origin.locate(src, baseUrl).key : new URL(src, baseUrl).href
  }

  async function currentPage(): Promise<Page> {
    return readPage(await readHtml())
  }

  async function readHtml(): Promise<string> {
    const { file } = await find(origin.locate(pagePath))
    const content = await file.read()
    lastHtml =
      typeof content === 'string' ? content.replace(/^\ufeff/, '') : decodePage(content, file.charset ?? undefined)
    return lastHtml
  }

  async function find(first: Address): Promise<Address & { file: AppFile }> {
    let address = first
    for (let redirects = 0; redirects <= maxRedirects; redirects++) {
      const found = await look(address.path, address.query)
      if ('read' in found) return { ...address, file: found }
      address = origin.locate(found.movedTo)
    }
    throw failure('ERR_APP_SERVER', `The server redirected '/${first.path}' more than ${maxRedirects} times.`)
  }

  async function look(path: string, query: string): Promise<Found> {
    try {
      return await source.find(path, query)
    } catch (error) {
      throw attachBasis(error, basisOf(path))
    }
  }

  return { fileAt, moduleAt, entries, rebase, importMap, basisOfPage, forget }
}

function warnOfSkipped(scripts: string[]): void {
  const names = scripts.map(quote).join(', ')
  const advice = 'Make them modules, or give what they set up to --preload'
  console.error(`loadline: the classic scripts of ${pagePath} are not run: ${names}. ${advice}.`)
}

const noEntry = (problem: string): Error =>
  failure('ERR_MODULE_NOT_FOUND', `${problem}, so its entry is unknown. Name the first module, with --entry.`)
