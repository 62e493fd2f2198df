// Which module a `require` or `require.resolve` means. `registerHooks` misses some of them before Node 24.
import { basename, dirname, isAbsolute, resolve } from 'node:path'
import { installedPackageOf } from '../../files/paths.ts'
import { isCompiledSource, type ModuleRequest } from '../../protocol/messages.ts'
import { orNothing } from '../../system/or-nothing.ts'
import type { Patches } from '../../system/patches.ts'
import type { Chain, Found } from './chain.ts'
import { filenameOf, keyOfFilename } from './filenames.ts'
import { type CommonJsModule, Module, ownPath, type Parent, type ResolveFilenameOptions } from './internals.ts'

/** The folders of the libraries that the service loads on first use, often in the middle of a message. */
const ownLibraries = new Set<string>()

const packageOf = (path: string): string => installedPackageOf(path)?.folder ?? path

/** Whether a file or folder is ours, so that the chain must not be asked about it. */
export const isOwn = (path: string): boolean =>
  path.startsWith(ownPath) || (ownLibraries.size > 0 && ownLibraries.has(packageOf(path)))

/** `hasOwnRules`: Node has options that may make it resolve otherwise than the default resolver does. */
export function hookResolution(chain: Chain, hasOwnRules: boolean, patches: Patches): void {
  const { _resolveFilename: nodeResolve, _load: nodeLoad, _findPath: findPath, _nodeModulePaths: foldersOf } = Module
  // No other code can name what Node's own functions call.
  const wasPatched = !String(nodeResolve).includes('BuiltinModule') || !String(findPath).includes('tryExtensions')
  /** The filename that the next `_resolveFilename` is asked about, if the chain has given it already. */
  let decided: string | undefined

  /** Whether a loader or TypeScript's rules can affect a module's `require`. */
  const isAffected = (from: string, specifier: string): boolean =>
    !patches.isUndone && (isCompiledSource(from) || chain.isCustomRequest(from, specifier)) && !isOwn(from)

  function mayNodeDiffer(specifier: string, parent: Parent): boolean {
    if (hasOwnRules || wasPatched || Module._findPath !== findPath) return true
    if (specifier[0] === '.' || !parent?.filename || !isAbsolute(parent.filename)) return false
    return String(parent.paths) !== String(foldersOf(dirname(parent.filename)))
  }

  function accept(found: Found): string {
    const { key, request } = found
    if (Module.isBuiltin(key)) return key === `node:${request.specifier}` ? request.specifier : key
    const filename = filenameOf(key)
    chain.noteResolved(filename, found)
    return filename
  }

  function requestOf(
    specifier: string,
    from: string | null | undefined,
    options?: ResolveFilenameOptions,
  ): ModuleRequest {
    const referrer = from ? (chain.modules.get(from)?.key ?? keyOfFilename(from)) : null
    const attributes = chain.attributesFor(specifier, options?.conditions)
    return { referrer, specifier, kind: 'require', attributes, platform: 'node' }
  }

  function byChain(request: ModuleRequest, parent: Parent, byNode: () => string): string {
    const found = chain.findOrLeave(request)
    // Node also knows NODE_PATH and `require.extensions`.
    if (!found) return byNode()
    const theirs = mayNodeDiffer(request.specifier, parent) ? orNothing(byNode) : undefined
    const ours = accept(found)
    const isTheirs = theirs !== undefined && theirs !== ours && !isGuess(request.specifier, theirs)
    return isTheirs && !chain.hasDiverted(found) ? theirs : ours
  }

  function byNodeFirst(request: () => ModuleRequest, from: Parent, byNode: () => string, specifier: string): string {
    let filename: string
    try {
      filename = byNode()
    } catch (error) {
      // Programs often try for an optional dependency, which must not cost them the start of a thread.
      const mayGain = (path: string): boolean =>
        specifier[0] === '.' ? !path.includes('node_modules') : chain.mayHaveAliases(keyOfFilename(path))
      if (from?.filename && !(mayGain(from.filename) && chain.mayFind(request()))) throw error
      return accept(chain.findInstead(request(), error))
    }
    if (chain.filters?.wantModule(filename) && !isOwn(filename)) return byChain(request(), from, () => filename)
    // Node tries our extensions before a folder of the same name, which JavaScript has to get as it always did.
    const found = isGuess(specifier, filename) && orNothing(() => chain.find(request()))
    return found ? accept(found) : filename
  }

  /** As if the module that asks stood in each of these folders in turn. */
  function inFolders(specifier: string, from: string, options: ResolveFilenameOptions): Found | undefined {
    for (const folder of options.paths as unknown[]) {
      // Tools that watch `require` look up the package of each module that is loaded.
      if (typeof folder !== 'string' || isOwn(folder)) return undefined
      const found = chain.findOrLeave(requestOf(specifier, resolve(folder, basename(from)), options))
      if (found) return found
    }
    return undefined
  }

  patches.set(Module, '_resolveFilename', function (this: unknown, ...args) {
    const [specifier, parent, , options] = args
    const from = parent?.filename
    const byNode = (): string => nodeResolve.apply(this, args)
    if (patches.isUndone || typeof specifier !== 'string') return byNode()
    if (from ? specifier === decided : chain.modules.has(specifier)) return specifier
    if ((from && isOwn(from)) || (isAbsolute(specifier) && isOwn(specifier))) {
      const library = byNode()
      if (isAbsolute(library)) ownLibraries.add(packageOf(library))
      return library
    }
    // Node tries a failed import as a `require`, for a hint in its message. That is no request of the program's.
    if (parent && !from && chain.hasLeft(specifier, keyOfFilename(String(parent.id)))) return byNode()
    const request = (): ModuleRequest => requestOf(specifier, from, options)
    if (options?.paths !== undefined) {
      const found =
        from && isAffected(from, specifier) && Array.isArray(options.paths) && inFolders(specifier, from, options)
      return found ? accept(found) : byNode()
    }
    if (!(from ? isAffected(from, specifier) : chain.isCustomRequest(null, specifier)))
      return byNodeFirst(request, parent, byNode, specifier)
    return Module.isBuiltin(specifier) && !chain.isCustomRequest(from, specifier) && chain.meansBuiltin(request())
      ? byNode()
      : byChain(request(), parent, byNode)
  })

  patches.set(Module, '_load', function (this: unknown, specifier, parent, ...rest) {
    if (!parent?.filename || !isAffected(parent.filename, String(specifier)))
      return nodeLoad.call(this, specifier, parent, ...rest)
    // Node hands these out without resolving them, and a loader may want to refuse or replace one.
    const wanted = String(specifier).startsWith('node:') && chain.isCustomRequest(parent.filename, specifier)
    const found = wanted && chain.findOrLeave(requestOf(specifier, parent.filename))
    const filename = found ? accept(found) : specifier
    decided = filename === specifier ? undefined : filename
    const restore = hideFolder(parent)
    try {
      return nodeLoad.call(this, filename, parent, ...rest)
    } finally {
      decided = undefined
      restore()
    }
  })
}

/** Whether Node came to a TypeScript file by trying the extensions that we added. */
const isGuess = (specifier: string, filename: string): boolean =>
  isCompiledSource(filename) && !isCompiledSource(specifier)

let lookUps = 0

/**
 * Before it resolves anything, Node looks for what a module of the same folder got for the same specifier. So for that
 * one look, the module has a folder that no other has had.
 */
function hideFolder(module: CommonJsModule): () => void {
  const field = Object.getOwnPropertyDescriptor(module, 'path') ?? {
    value: undefined,
    writable: true,
    configurable: true,
  }
  let isHidden = true
  const restore = (): void => {
    if (isHidden) Reflect.defineProperty(module, 'path', field)
    isHidden = false
  }
  const get = (): string => {
    restore()
    return `\0${++lookUps}`
  }
  Reflect.defineProperty(module, 'path', { get, configurable: true })
  return restore
}
