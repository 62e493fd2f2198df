// Chooses between a package's usual build and the one that it has for browsers. A guest is no page, and a build for
// pages often does less or wants a DOM, so the usual one stays unless it needs Node. docs/resolution.md has the rules.
import { relative, sep } from 'node:path'
import { type Manifest, type Memo, orNothing, type Packages, type RequestKind } from '../../src/loader/index.ts'
import { hostModule } from './modules.ts'
import { mostFiles, needOf, needsPage } from './needs.ts'
import { type Found, resolveRequire } from './resolve-node.ts'
import type { FileSearch } from './search.ts'
import { type StandIn, StandIns } from './stand-ins.ts'

/** A search on behalf of the modules of a folder, with that folder's guard. */
export type SearchFrom = (folder: string, kind: RequestKind, forBrowser?: boolean) => FileSearch

const fileName = /^\.|\.(?:[cm]?js|json)$/

export class BrowserBuilds {
  readonly standIns: StandIns
  readonly #packages: Packages
  readonly #searchFrom: SearchFrom
  readonly #isAskedFor: boolean
  readonly #verdicts: Memo<boolean>

  /** With `isAskedFor`, every build for browsers is taken. */
  constructor(packages: Packages, searchFrom: SearchFrom, isAskedFor: boolean) {
    this.#packages = packages
    this.#searchFrom = searchFrom
    this.#isAskedFor = isAskedFor
    this.#verdicts = packages.disk.memo()
    this.standIns = new StandIns(packages.disk, this.#follow)
  }

  /** For a search that has passed a `browser` condition or main file by. `usual` is what it found, if anything. */
  choose(usual: Found | undefined, findOther: () => Found): Found {
    if (usual === undefined) return findOther()
    const other = orNothing(findOther)
    if (other === undefined || JSON.stringify(other) === JSON.stringify(usual)) return usual
    const judge = () => this.#suitsBetter([usual], () => [other])
    return this.#verdicts(JSON.stringify([usual, other]), judge) ? other : usual
  }

  /** What the map of `owner` puts in place of a package name or a builtin. */
  forName(specifier: string, kind: RequestKind, owner: Manifest): Found | StandIn | undefined {
    const bare = specifier.replace(/^node:/, '')
    const isBuiltin = specifier.startsWith('node:') || process.getBuiltinModule('node:module').isBuiltin(bare)
    return this.#replace(owner, isBuiltin ? [specifier, bare, `node:${bare}`] : [specifier], kind)
  }

  /** What the map of `owner` puts in place of a file of its package. */
  forFile(path: string, kind: RequestKind, owner: Manifest): Found | StandIn | undefined {
    const name = relative(owner.folder, path).replaceAll(sep, '/')
    const stem = name.replace(/\.(?:js|json)$/, '')
    const folder = stem.replace(/\/index$/, '')
    // Without "./", a name that has no extension is a package's.
    return this.#replace(owner, [`./${name}`, name, `./${stem}`, `./${folder}`, `./${folder}/`], kind)
  }

  #replace(owner: Manifest, names: string[], kind: RequestKind): Found | StandIn | undefined {
    const entry = entriesOf(owner).find(([name]) => names.includes(name))
    if (!entry || !this.#takesMap(owner)) return undefined
    const [name, target] = entry
    return target === false ? this.standIns.omitted(owner.folder, name) : this.#replacement(owner, target, kind)
  }

  /** The package asks for it, so it can be nothing that the package could not import. */
  #replacement({ folder }: Manifest, target: string, kind: RequestKind): Found {
    const own = fileName.test(target) ? orNothing(() => this.#follow(`./${target}`, kind, folder)) : undefined
    return own ?? this.#follow(target, kind, folder, true)
  }

  /** A map is taken whole or not at all, since its entries count on each other. */
  #takesMap(owner: Manifest): boolean {
    if (this.#isAskedFor) return true
    return this.#verdicts(owner.folder, () => {
      const entries = entriesOf(owner)
      if (entries.length > mostFiles) return true
      const find = (name: string) => orNothing(() => this.#follow(name, 'require', owner.folder))
      const replaced = entries.map(([name]) =>
        fileName.test(name) ? (find(`./${name}`) ?? find(name) ?? []) : find(name),
      )
      // A package that is not installed is one that only Node would have needed.
      if (replaced.includes(undefined)) return true
      const replacements = () =>
        entries.flatMap(([, target]) => (target && orNothing(() => this.#replacement(owner, target, 'require'))) || [])
      return this.#suitsBetter(replaced.flat() as Found[], replacements)
    })
  }

  #suitsBetter(usual: Found[], others: () => Found[]): boolean {
    const { disk } = this.#packages
    const need = needOf(disk, usual, this.#follow)
    if (need !== 'little') return need === 'node'
    return !others().some((other) => typeof other === 'string' && needsPage(disk, other))
  }

  readonly #follow = (specifier: string, kind: RequestKind, folder: string, forBrowser = false): Found => {
    const provided = specifier[0] === '.' ? undefined : hostModule(specifier)
    if (provided) return new URL(provided.key)
    // A bundler reads an import as `require` does.
    return resolveRequire(this.#searchFrom(folder, kind, forBrowser), specifier, folder)
  }
}

function entriesOf({ fields }: Manifest): [name: string, target: string | false][] {
  return Object.entries(fields.browser as object).filter(([, target]) => target === false || typeof target === 'string')
}
