// `import`, `import()` and `import.meta.resolve`, as hooks that both `registerHooks` and `register` take.
import { type ModuleRequest, types, wantsContent } from '../../protocol/messages.ts'
import { type Chain, type Found, isCompiled, requestFor } from './chain.ts'
import { keyOfUrl, urlOf } from './filenames.ts'
import { type Context, type ImportHooks, Module, ownFolder } from './internals.ts'
import { facadeOf, sourceOf } from './sources.ts'

const formats: Record<string, string> = { [types.javascript]: 'module', [types.json]: 'json', [types.wasm]: 'wasm' }

function isRequire({ conditions = [] }: Context): boolean {
  for (const condition of conditions) if (condition === 'require') return true
  return false
}

/** Most imports take Node a tenth of this. In a package with a large package.json they take several times as long. */
const slowSeconds = 0.0004
/** In a row, which a garbage collection or a busy machine does not explain. */
const slowImports = 8

/** Watches Node resolve. While it is quick, a loader thread would cost more time than prefetch saves. */
class Pace {
  #slowInARow = 0

  get isSlow(): boolean {
    return this.#slowInARow >= slowImports
  }

  time<Result>(byNode: () => Result): Result {
    const start = process.uptime()
    const result = byNode()
    this.#slowInARow = process.uptime() - start > slowSeconds ? this.#slowInARow + 1 : 0
    return result
  }
}

/**
 * Node resolves a relative specifier anew for each module of a folder, which is most of its work on a large graph.
 * This shares the answer between them, until the event loop turns and files may have changed.
 */
class SiblingAnswers {
  readonly #answers = new Map<string, object>()

  resolve(request: ModuleRequest, byNode: () => unknown): unknown {
    const { referrer, specifier, attributes } = request
    if (specifier[0] !== '.' || !referrer || attributes?.type || /[?#]/.test(referrer)) return byNode()
    const name = `${referrer.slice(0, referrer.lastIndexOf('/'))} ${specifier}`
    return this.#answers.get(name) ?? this.#keep(name, byNode())
  }

  #keep(name: string, result: unknown): unknown {
    if (result instanceof Promise) return result.then((answer) => this.#keep(name, answer))
    if (this.#answers.size === 0) setImmediate(() => this.#answers.clear()).unref()
    const { url, format } = result as { url: string; format: unknown }
    this.#answers.set(name, { url, format, shortCircuit: true })
    return result
  }
}

/** While `prefersNode()`, a chain with no user loaders is asked about TypeScript and JSX only. */
export function importHooks(chain: Chain, prefersNode: () => boolean): ImportHooks {
  /** By URL, what was resolved last. Node loads a module straight after resolving it, or has it already. */
  const resolved = new Map<string, Found>()
  const pace = new Pace()
  const followed = new Set<string>()
  const siblings = new SiblingAnswers()
  let entryUrl: string | undefined

  function answer(found: Found): unknown {
    const { referrer, attributes = {} } = found.request
    // Node would take a file's content and the module made from it for one module.
    const url =
      urlOf(found.key) + (wantsContent(attributes) && chain.isCustomFor(found.key) ? `#${attributes.type}` : '')
    if (referrer === null) entryUrl = url
    resolved.set(url, found)
    return { url, shortCircuit: true }
  }

  function chainFirst(request: ModuleRequest, byNode: () => unknown): unknown {
    let found: Found
    try {
      found = chain.find(request)
    } catch (error) {
      if (chain.leavesToNode(error, request)) return byNode()
      throw error
    }
    return prefersNode() && chain.isPlain(found) ? byNode() : answer(found)
  }

  function nodeFirst(request: ModuleRequest, byNode: () => unknown): unknown {
    const { specifier } = request
    const referrer = request.referrer ?? ''
    const mayHurry =
      referrer.startsWith('file:') && !prefersNode() && (specifier[0] === '.' || !Module.isBuiltin(specifier))
    if (mayHurry && pace.isSlow) {
      if (!resolved.has(referrer) && !followed.has(referrer)) chain.follow(referrer)
      followed.add(referrer)
      return chainFirst(request, byNode)
    }
    const recover = (error: unknown): unknown => answer(chain.findInstead(request, error))
    try {
      const result = mayHurry ? siblings.resolve(request, () => pace.time(byNode)) : byNode()
      return result instanceof Promise ? result.catch(recover) : result
    } catch (error) {
      return recover(error)
    }
  }

  return {
    resolve(specifier, context, next) {
      const byNode = (): unknown => next(specifier, context)
      if (isRequire(context)) return byNode()
      const { parentURL } = context
      // The command starts some programs by importing them, which makes it no referrer of theirs.
      const isEntry =
        parentURL === undefined || (parentURL === `${ownFolder}import-module.cjs` && URL.canParse(specifier))
      const referrer = isEntry ? null : keyOfUrl(parentURL)
      if (referrer === null) entryUrl = specifier
      // An entry's key comes as the URL that Node was given for it.
      const wanted = isEntry ? keyOfUrl(specifier) : specifier
      const attributes = context.importAttributes
      const request: ModuleRequest = { referrer, specifier: wanted, attributes, platform: 'node' }
      return (chain.isCustomFor(referrer ?? specifier) || isCompiled(referrer) ? chainFirst : nodeFirst)(
        request,
        byNode,
      )
    },

    load(url, context, next) {
      if (isRequire(context)) return next(url, context)
      const attributes = context.importAttributes ?? {}
      let found = resolved.get(url)
      // TypeScript imports JSON with no attribute.
      const isBareJson = found?.type === types.json && !attributes.type && isCompiled(found.request.referrer)
      const isOurs = chain.isCustomFor(url) || isCompiled(url) || isBareJson
      if (!isOurs) {
        // Node has its own checks and messages for everything else.
        if (found?.type !== types.javascript || Object.keys(attributes).length > 0 || prefersNode())
          return next(url, context)
      } else if (!found) {
        if (!url.startsWith('file:')) return next(url, context)
        found = chain.find({ ...requestFor(url), attributes })
      }
      const isSameForm = found.request.attributes?.type === attributes.type
      const request = isSameForm ? found.request : { ...found.request, attributes }
      if (found.type === types.addon && !wantsContent(attributes)) return next(url, context)
      const module = chain.service.resolveSync(request)
      if (!module.body) return next(url, context)
      if (isOurs && !wantsContent(attributes)) chain.remember(module.key, request)
      const facade = facadeOf(chain, module, request, url === entryUrl)
      const format = facade === undefined ? (formats[module.type] ?? module.type) : 'module'
      // Bodies share a buffer, all of which Node's hooks thread would copy for each one.
      const source = facade ?? (module.type === types.wasm ? new Uint8Array(module.body) : sourceOf(chain, module))
      return { format, source, shortCircuit: true }
    },
  }
}
