import { isSecret } from '../../src/loader/index.ts'
import { badOption, denied, failure, outsideRoot, secret } from './errors.ts'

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

/** The URLs of one application. `URL` alone will not do: it stops a `..` at the root without a word. */
export class Origin {
  /** With its final slash. */
  readonly root: string

  constructor(origin: string) {
    if (!/^(?!file:|data:|node:|host:)[a-z][a-z\d+.-]+:\/\/[\w.-]+(:\d+)?\/?$/i.test(origin) || !URL.canParse(origin)) {
      throw badOption(`origin must be a scheme and a host, such as loadline://app/, not '${origin}'`)
    }
    this.root = new URL('/', origin.toLowerCase()).href
  }

  has(url: string): boolean {
    const start = url.slice(0, this.root.length).toLowerCase()
    return start === this.root || `${start}/` === this.root
  }

  /** `specifier` is a relative URL or one of this origin, and `base` is a key of this origin. */
  locate(specifier: string, base = this.root): Address {
    const own = this.has(specifier) ? `/${specifier.slice(this.root.length)}` : specifier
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
    if (isSecret(path)) throw secret(path)
    const query = search && new URL(search, this.root).search
    return { key: this.root + encodePath(path) + query, path, query }
  }
}

const isStep = (name: string): boolean => name === '' || name === '.' || name === '..'

function decodeName(segment: string, specifier: string): string {
  let name: string
  try {
    name = decodeURIComponent(segment)
  } catch {
    throw failure('ERR_INVALID_MODULE_SPECIFIER', `'${specifier}' has a malformed escape. Write a percent sign as %25.`)
  }
  if (/[/\\\0]/.test(name)) throw denied(specifier, 'a path may hold no backslash, encoded slash or null character.')
  return name
}
