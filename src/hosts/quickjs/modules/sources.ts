// Modules whose source the host supplies. They stand to each other as files do, by their names.
import { isCompiledType, type ModuleRequest, typeByExtension } from '../../../protocol/messages.ts'
import type { Position } from '../../../service/types.ts'

const { posix } = process.getBuiltinModule('node:path')

const extensions = ['.ts', '.tsx', '.js', '.jsx']

/** The names that a path may mean, by TypeScript's rules. */
const candidates = (path: string): string[] => [
  path,
  ...['.$1ts', '.tsx'].map((extension) => path.replace(/\.(m?)jsx?$/, extension)),
  ...extensions.map((extension) => path + extension),
  ...extensions.map((extension) => posix.join(path, `index${extension}`)),
]

export class Sources {
  readonly #all = new Set<string>()
  /** By path. */
  readonly #names = new Map<string, string>()
  /** For those that have to be compiled: the `data:` URL under which the chain does that. */
  readonly #urls = new Map<string, string>()

  /** The name of the source that an entry means, with or without `./`. */
  static entryAmong(modules: Readonly<Record<string, unknown>>, entry: string): string | undefined {
    const bare = entry.replace(/^\.\//, '')
    return [entry, bare, `./${bare}`].find((name) => Object.hasOwn(modules, name) && typeof modules[name] === 'string')
  }

  add(name: string, source: string): void {
    this.#all.add(name)
    this.#names.set(posix.normalize(name), name)
    const type = typeByExtension.get(posix.extname(name))
    if (isCompiledType(type)) this.#urls.set(name, `data:${type};base64,${Buffer.from(source).toString('base64')}`)
  }

  /** The source that a relative specifier means in another. */
  relative({ referrer = null, specifier }: ModuleRequest): string | undefined {
    if (referrer === null || !this.#all.has(referrer) || !/^\.\.?(\/|$)/.test(specifier)) return undefined
    const paths = candidates(posix.join(posix.dirname(posix.normalize(referrer)), specifier))
    return paths.map((path) => this.#names.get(path)).find((name) => name !== undefined)
  }

  /** What to ask the chain, if this source has to be compiled. */
  requestFor(name: string, { attributes }: ModuleRequest): ModuleRequest | undefined {
    const specifier = this.#urls.get(name)
    return specifier === undefined ? undefined : { referrer: name, specifier, attributes }
  }

  /** Has a failure to compile name the source, and not its URL. */
  explain(name: string, error: unknown): unknown {
    if (!(error instanceof Error)) return error
    const rename = (text: string): string => text.replace(/data:text\/\w+;base64,[\w+/=]*\u2026?/g, () => name)
    return Object.assign(error, { message: rename(error.message), stack: rename(error.stack ?? ''), specifier: name })
  }

  originalPosition(position: Position, find: (position: Position) => Position | undefined): Position | undefined {
    const url = this.#urls.get(position.key)
    if (url === undefined) return find(position)
    const original = find({ ...position, key: url })
    return original && { ...original, key: position.key }
  }
}
