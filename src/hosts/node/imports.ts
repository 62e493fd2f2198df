// `import`, `import()` and `import.meta.resolve`. The chain stands where Node's own resolver and loader would.
import { hasScheme } from '../../files/paths.ts'
import { type ModuleRequest, types, wantsContent } from '../../protocol/messages.ts'
import { orNothing } from '../../system/or-nothing.ts'
import type { Patches } from '../../system/patches.ts'
import { type Chain, type Found, isAsOnDisk, isCompiled, requestFor } from './chain.ts'
import { isMadeUp, loadPastHooks, resolvePastHooks } from './earlier-hooks.ts'
import { filenameOf, keyOfUrl, urlOf, withoutQuery } from './filenames.ts'
import { type Context, type ImportHooks, Module, type Outcome, ownFolder, type Steps } from './internals.ts'
import { aliasFacade, formatOf, importedAs } from './sources.ts'

export interface Surroundings {
  /** Whether Node has hooks or options that may make it resolve or load otherwise than the default resolver does. */
  hasOwnRules: boolean
  /** A hook cannot be taken off Node's hooks thread, so once these are undone ours only pass requests on. */
  readonly patches: Patches
}

export class Imports implements ImportHooks {
  readonly #chain: Chain
  readonly #surroundings: Surroundings
  /** By the URL of a folder, the module that importing it gives. */
  readonly #folders = new Map<string, Found>()
  #entryKey: string | undefined

  constructor(chain: Chain, surroundings: Surroundings) {
    this.#chain = chain
    this.#surroundings = surroundings
  }

  *resolve(specifier: string, context: Context): Steps {
    const chain = this.#chain
    const { hasOwnRules, patches } = this.#surroundings
    if (patches.isUndone) return yield [specifier]
    const request = this.#requestOf(specifier, context)
    const { referrer } = request
    if (referrer && (specifier.startsWith(ownFolder) || referrer.startsWith(ownFolder))) return yield [specifier]
    if (!chain.isCustomRequest(referrer, specifier)) {
      if (chain.meansBuiltin(request)) {
        return hasOwnRules
          ? yield [specifier]
          : builtin(specifier.startsWith('node:') ? specifier : `node:${specifier}`)
      }
      const isNodes = !isCompiled(referrer ?? specifier) && (hasOwnRules || !gainsByChain(request))
      if (isNodes) return yield* this.#byNode(request)
    }
    const found = chain.findOrLeave(request)
    if (!found) return yield [specifier]
    const answer = this.#answer(found)
    return hasOwnRules ? yield* resolvePastHooks(chain, found, answer) : answer
  }

  *load(url: string, context: Context): Steps {
    const { hasOwnRules, patches } = this.#surroundings
    // A source is there if a later registration has made it.
    if (patches.isUndone || context.source != null || url.startsWith(ownFolder)) return yield [url]
    const chain = this.#chain
    const found = chain.modules.get(url)
    const attributes = context.importAttributes ?? {}
    // TypeScript imports JSON with no attribute.
    const isBareJson = found?.type === types.json && !attributes.type && isCompiled(found.request.referrer)
    if (chain.isCustomFor(url) || isCompiled(url) || isBareJson || this.#folders.has(url)) {
      if (hasOwnRules) return yield* loadPastHooks(chain, url, context, (at) => this.#byChain(at, context))
      return this.#byChain(url, context) ?? (yield* this.#unknown(url))
    }
    // Node has its own checks and messages for all but a plain ES module.
    const isPlain =
      found?.type === types.javascript && context.format === 'module' && Object.keys(attributes).length === 0
    const module = isPlain && !hasOwnRules ? orNothing(() => chain.load(found)) : undefined
    return module?.body ? loaded(url, 'module', module.body) : yield [url]
  }

  mayLoad(url: string): boolean {
    return this.#chain.modules.has(url) || this.#folders.has(url) || isCompiled(url) || this.#chain.isCustomFor(url)
  }

  #requestOf(specifier: string, context: Context): ModuleRequest {
    const { parentURL, conditions } = context
    const importAttributes = context.importAttributes ?? undefined
    // The command starts some programs by importing them, which makes it no referrer of theirs.
    if (parentURL === undefined || (parentURL === `${ownFolder}import-module.cjs` && URL.canParse(specifier))) {
      this.#entryKey = keyOfUrl(specifier)
      return { referrer: null, specifier: this.#entryKey, attributes: importAttributes, platform: 'node' }
    }
    const attributes = this.#chain.attributesFor(specifier, conditions, importAttributes)
    return { referrer: keyOfUrl(parentURL), specifier, attributes, platform: 'node' }
  }

  /** The chain is asked only for the TypeScript that Node cannot find, and for what a filter wants. */
  *#byNode(request: ModuleRequest): Steps {
    const { hasOwnRules } = this.#surroundings
    let found: Found | undefined
    let theirs: Outcome = {}
    try {
      theirs = yield [request.specifier]
      if (hasOwnRules && isMadeUp(theirs, request)) found = this.#chain.findCompiled(request)
    } catch (error) {
      found = this.#chain.findInstead(request, error)
    }
    const isSourceText = wantsContent(request.attributes) && isCompiled(theirs.url)
    const isOurs = !found && (isSourceText || this.#chain.filters?.wantModule(theirs.url as string))
    if (isOurs) found = this.#chain.findOrLeave(request)
    if (!found) return theirs
    const answer = this.#answer(found)
    return hasOwnRules ? yield* resolvePastHooks(this.#chain, found, answer, true) : answer
  }

  #answer(found: Found): Outcome {
    const { key, type, request } = found
    if (key.startsWith('node:') && type === types.javascript && Module.isBuiltin(key)) {
      this.#chain.modules.set(key, found)
      return builtin(key)
    }
    if (request.referrer === null) this.#entryKey = key
    const folder = folderNamedBy(found)
    if (folder) {
      this.#folders.set(folder, found)
      return { url: folder, format: 'module', shortCircuit: true }
    }
    // Node would take a file's content and the module made from it for one module.
    const isContent = wantsContent(request.attributes) && (isCompiled(key) || this.#chain.isCustomFor(key))
    const url = isContent ? `${urlOf(key)}#${request.attributes?.type}` : urlOf(key)
    this.#chain.noteResolved(url, found)
    return { url, format: isContent ? 'module' : formatOf(type), shortCircuit: true }
  }

  /** Nothing, if Node can do as well by itself, or if the chain has no module there. */
  #byChain(url: string, { importAttributes: attributes = {}, format }: Context): Outcome | undefined {
    const chain = this.#chain
    const index = this.#folders.get(url)
    if (index) return loaded(url, 'module', aliasFacade(chain.load(index)))
    const known = chain.modules.get(url) ?? this.#foundElsewhere(url)
    if (!known) return undefined
    const { request } = known
    const isSameForm = request.attributes?.type === attributes.type
    const found = isSameForm ? known : chain.find({ ...request, attributes: { ...attributes } })
    if ((found.type === types.addon || found.type === types.unknown) && !wantsContent(attributes)) return undefined
    const module = chain.load(found)
    if (!module.body) return undefined
    if (!wantsContent(attributes)) chain.modules.set(url, found)
    const isOtherFormat = (format === 'module' || format === 'commonjs') && format !== formatOf(module.type)
    // A later hook has the file read in another format.
    if (isOtherFormat && !wantsContent(attributes) && isAsOnDisk(url, module.body)) return undefined
    const imported = importedAs(chain, module, attributes, module.key === this.#entryKey)
    if (module.type === types.commonjs && !wantsContent(attributes)) chain.modules.set(filenameOf(module.key), found)
    return imported && loaded(url, ...imported)
  }

  /** The module at a URL that Node or a hook came up with. */
  #foundElsewhere(url: string): Found | undefined {
    if (!url.startsWith('file:')) return undefined
    return this.#chain.modules.get(withoutQuery(url)) ?? this.#chain.findOrLeave(requestFor(url))
  }

  /** Node's turn. For a file that nobody can make a module of, the chain has the better advice. */
  *#unknown(url: string): Steps {
    try {
      return yield [url]
    } catch (error) {
      const found = this.#chain.modules.get(url)
      if (found && (error as NodeJS.ErrnoException).code === 'ERR_UNKNOWN_FILE_EXTENSION') this.#chain.load(found)
      throw error
    }
  }
}

/**
 * Whether a request of JavaScript's is worth the start of the service. An entry point, or a URL that a tool imports, may
 * be all that is ever imported. Nothing with a query is remembered, so that it would cost every run a thread.
 */
function gainsByChain({ referrer, specifier }: ModuleRequest): boolean {
  if (!referrer?.startsWith('file:')) return false
  return hasScheme(specifier) ? isCompiled(specifier) : !referrer.includes('?') && !specifier.includes('?')
}

const builtin = (url: string): Outcome => ({ url, format: 'builtin', shortCircuit: true })

function loaded(responseURL: string, format: string, content: string | Uint8Array): Outcome {
  // Node's own loader gives a Buffer, which hooks count on.
  const source =
    typeof content === 'string' ? Buffer.from(content) : Buffer.from(content.buffer, content.byteOffset, content.length)
  return { format, source, responseURL, shortCircuit: true }
}

const namesFolder = /(?:^|\/)\.{0,2}$/

/**
 * `import.meta.resolve` of a folder gives the folder, and a hook cannot tell it from an import. So where that may be
 * meant, the folder's URL stands for its index. In TypeScript, only a final slash suggests it.
 */
function folderNamedBy({ key, request: { referrer, specifier } }: Found): string | undefined {
  const isTyped = isCompiled(referrer)
  if (specifier[0] !== '.' || !(isTyped ? specifier.endsWith('/') : isCompiled(key))) return undefined
  if (!referrer?.startsWith('file:')) return undefined
  const { href } = new URL(specifier, referrer)
  return key.startsWith(namesFolder.test(specifier) ? href : `${href}/`) ? href : undefined
}
