// Looks at the modules that a file imports. They are found by the default resolver, for the platform that asked, so a
// guest's file gets no look at what the guest could not load. The chain is not asked: a body that asks it is not cached.
import { pathToFileURL } from 'node:url'
import {
  type Basis,
  BoundedMap,
  basisOfError,
  groupBy,
  isDeclaration,
  type LoaderContext,
  type LoaderRequest,
  type LoaderResult,
  type Memo,
  orNothing,
  type RequestKind,
  type Transformed,
  types,
} from '../../src/loader/index.ts'
import createResolver, { type DefaultLoader } from '../default/index.ts'
import { type Format, Formats } from './format.ts'
import { type Imported, reexportsOf } from './origins.ts'
import { type Links, linksOf, type Stripped, strip } from './oxc.ts'
import { guestOf, languages, type Unit, unitOf } from './unit.ts'

/** The most characters of source whose output waits for its own module's turn. */
const maxEarlyLength = 16 * 1024 * 1024

/** What is known of the modules on the disk, until files change. */
export class Modules {
  readonly context: LoaderContext
  readonly formats: Formats
  readonly resolver: DefaultLoader
  readonly texts: Memo<string>
  /** By key, with what each was made from. */
  readonly outlines = new Map<string, { text: string; recipe: string; outline: Promise<Outline | undefined> }>()
  readonly #early = new BoundedMap<string, { unit: Unit; stripped: Promise<Stripped> }>(maxEarlyLength)

  constructor(context: LoaderContext) {
    this.context = context
    this.formats = new Formats(context, (unit) => this.stripEarly(unit))
    this.resolver = createResolver({}, {}, context)
    this.texts = context.disk.memo()
  }

  /** For a module's own body. */
  strip(unit: Unit): Promise<Stripped> {
    const early = this.#early.get(unit.key)
    this.#early.delete(unit.key)
    if (early && early.unit.text === unit.text && recipeOf(early.unit) === recipeOf(unit)) return early.stripped
    return strip(unit, { isModule: this.formats.declared(unit.key) === 'module' })
  }

  /** For its format, or for an importer. Its own body will then need no second pass. */
  stripEarly(unit: Unit): Promise<Stripped> {
    const stripped = this.strip(unit)
    if (unit.path !== undefined) this.#early.set(unit.key, { unit, stripped }).weigh(unit.key, unit.text.length)
    return stripped
  }
}

const recipeOf = ({ language, settings }: Unit): string => JSON.stringify([language, settings])

/** The looks that are taken for one module's sake. What cannot be found or read is unknown, and fails when it is loaded. */
export class Looks {
  /** All that was looked at. */
  basis: Basis = ''
  readonly modules: Modules
  readonly isUntrusted: boolean
  readonly #request: LoaderRequest
  readonly #kind: RequestKind

  /** `request` is the one that the module answers, and `kind` is how the module's own imports are asked for. */
  constructor(modules: Modules, request: LoaderRequest, kind: RequestKind) {
    this.modules = modules
    this.isUntrusted = request.platform !== 'node'
    this.#request = request
    this.#kind = kind
  }

  /** Runs synchronous work on the disk. */
  attempt<T>(work: () => T): T | undefined {
    try {
      const [value, basis] = this.modules.context.disk.track(work)
      this.basis += basis
      return value
    } catch (error) {
      this.basis += basisOfError(error)
      return undefined
    }
  }

  find(referrer: string, specifier: string, kind = this.#kind): LoaderResult | undefined {
    if (!referrer.startsWith('file:')) return undefined
    const request = { ...this.#request, referrer, specifier, kind, attributes: {} }
    return this.attempt(() => this.modules.resolver.resolve(request))
  }

  /** The file at `path`, if it may be loaded. Within an installed package, that is a matter of who asks. */
  fileAt(path: string): LoaderResult | undefined {
    if (this.attempt(() => this.modules.context.disk.locate(path))?.kind !== 'file') return undefined
    const { href } = pathToFileURL(path)
    return this.find(href, href, 'import')
  }

  textOf({ key, body }: LoaderResult): string | undefined {
    if (!key.startsWith('file:')) return undefined
    const read = () => new TextDecoder().decode((body as () => Transformed)().code as Uint8Array)
    return this.attempt(() => this.modules.texts(key, read))
  }

  async formatOf(found: LoaderResult): Promise<Format | undefined> {
    if (!languages.has(found.type ?? '')) return found.type === types.commonjs ? 'commonjs' : undefined
    const { formats } = this.modules
    const declared = this.attempt(() => formats.declared(found.key))
    const unit = declared ? undefined : this.#unitOf(found)
    return unit ? formats.bySyntax(unit) : declared
  }

  /**
   * Those of `imports` that their modules are seen to export when they run, and not as `const enum`s. Only tsc can tell
   * what the others are. `seen` ends cycles.
   */
  async valuesAmong(referrer: string, imports: readonly Imported[], seen = new Set<string>()): Promise<Set<Imported>> {
    const values = new Set<Imported>()
    const ask = async ([specifier, own]: [string, Imported[]]): Promise<void> => {
      const asked = own.map(({ name }) => name)
      const names = await this.#valuesOf(referrer, specifier, asked, seen)
      for (const imported of own) if (names.includes(imported.name)) values.add(imported)
    }
    await Promise.all([...groupBy(imports, ({ specifier }) => specifier)].map(ask))
    return values
  }

  /** Whether a name that its module does not export when it runs can only be a type, if it is anything. */
  async rulesOutEnum(referrer: string, { specifier, name }: Imported): Promise<boolean> {
    const found = this.find(referrer, specifier)
    const outline = found && languages.has(found.type ?? '') ? await this.#outlineOf(found) : undefined
    return outline?.mayHaveConstEnum === false && outline.stars.length === 0 && !outline.reexports.has(name)
  }

  async #valuesOf(referrer: string, specifier: string, asked: string[], seen: Set<string>): Promise<string[]> {
    const found = this.find(referrer, specifier)
    // Only a loader knows a name such as `virtual:x`, and tsc would find no more.
    if (!found) return URL.canParse(specifier) ? asked : []
    const { key } = found
    if (!found.body)
      return this.isUntrusted || !key.startsWith('node:') ? asked : asked.filter((name) => name in builtinAt(key))
    const question = `${key} ${asked}`
    if (seen.has(question)) return []
    seen.add(question)
    const outline = await this.#outlineOf(found)
    if (!outline) return asked
    const { names, reexports, stars, mayHaveConstEnum } = outline
    const passedOn = await this.valuesAmong(
      key,
      asked.flatMap((name) => reexports.get(name) ?? []),
      seen,
    )
    const values = asked.filter((name) => {
      const imported = reexports.get(name)
      return imported ? passedOn.has(imported) : names.has(name) && !mayHaveConstEnum
    })
    const rest = asked.filter((name) => !names.has(name))
    return rest.length === 0 ? values : [...values, ...(await this.#valuesOfStars(key, stars, rest, seen))]
  }

  async #valuesOfStars(key: string, stars: readonly string[], asked: string[], seen: Set<string>): Promise<string[]> {
    const searches = await Promise.all(
      stars.map(async (star) => {
        const looks = new Looks(this.modules, this.#request, this.#kind)
        return { values: await looks.#valuesOf(key, star, asked, seen), basis: looks.basis }
      }),
    )
    const all = searches.flatMap(({ values }) => values)
    // Two stars cannot both give a name, so those that do are all that a full answer rests on.
    const isFull = asked.every((name) => all.includes(name))
    for (const { values, basis } of searches) if (!isFull || values.length > 0) this.basis += basis
    return all
  }

  #unitOf(found: LoaderResult): Unit | undefined {
    const { key, type = '' } = found
    const text = this.textOf(found)
    if (text === undefined) return undefined
    return this.attempt(() => unitOf({ key, type, text }, guestOf(this.#request), this.modules.context))
  }

  /** Undefined for what is not code, or has a fault of its own to report. */
  #outlineOf(found: LoaderResult): Promise<Outline | undefined> | undefined {
    const { key, type = '' } = found
    const isCode = languages.has(type) || type === types.javascript || type === types.commonjs
    const text = isCode ? this.textOf(found) : undefined
    if (text === undefined) return undefined
    const { outlines } = this.modules
    // Also for an outline that is known, since this look too rests on that module's tsconfig.
    const unit = languages.has(type) ? this.#unitOf(found) : undefined
    const recipe = unit ? recipeOf(unit) : type
    const known = outlines.get(key)
    if (known?.text !== text || known.recipe !== recipe)
      outlines.set(key, { text, recipe, outline: this.#readOutline(found, text, unit) })
    return outlines.get(key)?.outline
  }

  async #readOutline(found: LoaderResult, text: string, unit: Unit | undefined): Promise<Outline | undefined> {
    if (isDeclaration(found.key)) return { ...emptyOutline, mayHaveConstEnum: true }
    if (found.type === types.commonjs) return outlineOfCommonjs(text)
    if (found.type === types.javascript) return outlineOf(text, linksOf(text), false)
    const stripped = unit && (await this.modules.stripEarly(unit).catch(() => undefined))
    return stripped && outlineOf(stripped.code, stripped.links(), (await stripped.rareSyntax()).hasConstEnum)
  }
}

export const builtinAt = (key: string): Record<string, unknown> => ({
  default: undefined,
  ...process.getBuiltinModule(key),
})

/** What a module exports when it runs. */
interface Outline {
  readonly names: ReadonlySet<string>
  readonly reexports: ReadonlyMap<string, Imported>
  readonly stars: readonly string[]
  readonly mayHaveConstEnum: boolean
}

const emptyOutline: Outline = { names: new Set(), reexports: new Map(), stars: [], mayHaveConstEnum: false }

function outlineOf(code: string, links: Links, mayHaveConstEnum: boolean): Outline {
  const names = new Set(links.exports.flatMap((entry) => ('name' in entry ? entry.name : [])))
  const stars = links.exports.flatMap((entry) => (entry.type === 'reexport-all' ? entry.from : []))
  return { names, reexports: reexportsOf(code, links), stars, mayHaveConstEnum }
}

function outlineOfCommonjs(text: string): Outline {
  const found = orNothing(() => (require('cjs-module-lexer') as typeof import('cjs-module-lexer')).parse(text))
  return found
    ? { ...emptyOutline, names: new Set([...found.exports, 'default']), stars: found.reexports }
    : emptyOutline
}
