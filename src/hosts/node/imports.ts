// `import`, `import()` and `import.meta.resolve`, as hooks that both `registerHooks` and `register` take.
import { type Attributes, type ModuleRequest, types, wantsContent } from '../../protocol/messages.ts'
import { type Chain, type Found, isCompiled, requestFor } from './chain.ts'
import { facadeOf } from './facades.ts'
import { keyOfUrl, urlOf } from './filenames.ts'
import { Module } from './internals.ts'

interface Context {
  parentURL?: string | undefined
  /** An array, or on some versions a set. */
  conditions?: Iterable<string>
  importAttributes?: Attributes
}

type Next = (name: string, context: Context) => unknown

export interface ImportHooks {
  resolve(specifier: string, context: Context, next: Next): unknown
  load(url: string, context: Context, next: Next): unknown
}

const formats: Record<string, string> = { [types.javascript]: 'module', [types.json]: 'json', [types.wasm]: 'wasm' }

function isRequire({ conditions = [] }: Context): boolean {
  for (const condition of conditions) if (condition === 'require') return true
  return false
}

/** With no user loaders, and while `prefersNode()`, the chain is asked about TypeScript and JSX only. */
export function importHooks(chain: Chain, prefersNode: () => boolean): ImportHooks {
  /** By URL, what was resolved last. Node loads a module straight after resolving it, or has it already. */
  const resolved = new Map<string, Found>()
  let entryUrl: string | undefined

  function isLeftToNode(specifier: string, referrer: string | null): boolean {
    if (chain.isCustom || isCompiled(referrer)) return false
    return !referrer?.startsWith('file:') || prefersNode() || (specifier[0] !== '.' && Module.isBuiltin(specifier))
  }

  return {
    resolve(specifier, context, next) {
      if (isRequire(context)) return next(specifier, context)
      const referrer = context.parentURL === undefined ? null : keyOfUrl(context.parentURL)
      if (referrer === null) entryUrl = specifier
      if (isLeftToNode(specifier, referrer)) return next(specifier, context)
      const request: ModuleRequest = { referrer, specifier, attributes: context.importAttributes, platform: 'node' }
      let found: Found
      try {
        found = chain.find(request)
      } catch (error) {
        if (chain.leavesToNode(error, request)) return next(specifier, context)
        throw error
      }
      // Node would take a file's content and the module made from it for one module.
      const attributes = context.importAttributes ?? {}
      const url = urlOf(found.key) + (chain.isCustom && wantsContent(attributes) ? `#${attributes.type}` : '')
      if (referrer === null) entryUrl = url
      resolved.set(url, found)
      return { url, shortCircuit: true }
    },

    load(url, context, next) {
      if (isRequire(context)) return next(url, context)
      const attributes = context.importAttributes ?? {}
      let found = resolved.get(url)
      const isOurs = chain.isCustom || isCompiled(url)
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
      return { format, source: facade ?? module.body, shortCircuit: true }
    },
  }
}
