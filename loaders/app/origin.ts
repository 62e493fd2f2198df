import { type OptionRule, orNothing } from '../../src/loader/index.ts'
import { denied, failure } from '../errors.ts'
import { outsideRoot, refuseSecret } from './source.ts'

/** Where a specifier leads in an application. */
export interface Address {
  key: string
  /** From the root: decoded, with no leading slash, `.` or `..`. */
  path: string
  /** Empty, or with its `?`. */
  query: string
}

export const hasScheme = (specifier: string): boolean => /^[a-z][a-z\d+.-]*:/i.test(specifier)

export const isPath = (specifier: string): boolean => /^\.{0,2}[/\\]|^\.\.?$/.test(specifier)

/** One spelling for each path, so that `%61.js` and `a.js` are one module. */
export const encodePath = (path: string): string => path.replace(/[^\w!$&'()*+,./:;=@[\]~-]+/g, encodeURIComponent)

const originForm = /^((?!file:|data:|node:|host:)[a-z][a-z\d+.-]+:\/\/[\w.-]+(?::\d+)?)((?:\/[\w@~-][\w@~.+-]*)*)\/?$/i

export const originRule: OptionRule<string | URL> = [
  'a URL such as loadline://app/ or loadline://app/shop/',
  (value) => originForm.test(String(value)) && URL.canParse(String(value)),
]

/** The URLs of one application. `URL` alone will not do: it stops a `..` at the root without a word. */
export class Origin {
  /** With its final slash. */
  readonly root: string
  /** The root's path: `/`, unless the application was built to be served from a folder. */
  readonly #base: string

  constructor(origin: string) {
    const [, host = '', path] = originForm.exec(origin) ?? []
    this.#base = `${path}/`
    this.root = new URL(this.#base, host.toLowerCase()).href
  }

  has(url: string): boolean {
    const pathAt = this.root.length - this.#base.length
    const start = url.slice(0, pathAt).toLowerCase() + url.slice(pathAt, this.root.length)
    return start === this.root || `${start}/` === this.root
  }

  /** `specifier` is a relative URL or one of this origin, and `base` is a key of this origin. */
  locate(specifier: string, base = this.root): Address {
    const own = this.has(specifier) ? `/${specifier.slice(this.root.length)}` : this.#withoutBase(specifier)
    const [, written = '', search = ''] = /^([^?#]*)([^#]*)/.exec(own) ?? []
    const folder = written.startsWith('/') ? '' : base.slice(this.root.length).replace(/[^/?]*(\?.*)?$/, '')
    const names: string[] = []
    let name = ''
    for (const segment of (folder + written).split('/')) {
      name = decodeName(segment, specifier)
      if (name === '..' && names.pop() === undefined) throw outsideRoot(specifier)
      if (!isStep(name)) names.push(name)
    }
    const path = names.join('/') + (isStep(name) && names.length > 0 ? '/' : '')
    refuseSecret(path)
    const query = search && new URL(search, this.root).search
    return { key: this.root + encodePath(path) + query, path, query }
  }

  #withoutBase(specifier: string): string {
    if (!specifier.startsWith('/')) return specifier
    if (!specifier.startsWith(this.#base)) throw outsideRoot(specifier)
    return specifier.slice(this.#base.length - 1)
  }
}

const isStep = (name: string): boolean => name === '' || name === '.' || name === '..'

function decodeName(segment: string, specifier: string): string {
  const name = orNothing(() => decodeURIComponent(segment))
  if (name === undefined) {
    throw failure('ERR_INVALID_MODULE_SPECIFIER', `'${specifier}' has a malformed escape. Write a percent sign as %25.`)
  }
  if (/[/\\\0]/.test(name)) throw denied(specifier, 'a path may hold no backslash, encoded slash or null character.')
  return name
}
