// `require`, `require.resolve` and `createRequire`. `registerHooks` misses some of them before Node 24.
import { dirname, extname, isAbsolute } from 'node:path'
import { type ModuleRequest, types } from '../../protocol/messages.ts'
import { type Chain, type Found, requestFor } from './chain.ts'
import { filenameOf, keyOfFilename } from './filenames.ts'
import { type CommonJsModule, Module, ownPath } from './internals.ts'
import { parseJson, sourceOf } from './sources.ts'

const compiledFile = /\.(?:[cm]?ts|[jt]sx)$/

/** While `prefersNode()`, Node resolves all that it can, also for TypeScript files. */
export function hookRequire(chain: Chain, prefersNode: () => boolean): void {
  const { _resolveFilename: nodeResolve, prototype } = Module
  const { load: nodeLoad } = prototype
  /** By filename. */
  const resolved = new Map<string, Found>()
  /** The libraries that the service loads on first use, often in the middle of a request. */
  const ownLibraries = new Set<string>()
  const loadedKeys = new Set<string>()

  Module._resolveFilename = function (this: unknown, ...args) {
    const [specifier, parent, , options] = args
    const from = parent?.filename
    const byNode = (): string => nodeResolve.apply(this, args)
    if (from && (from.startsWith(ownPath) || ownLibraries.has(from))) {
      const library = byNode()
      ownLibraries.add(library)
      return library
    }
    if (!from && (resolved.has(specifier) || chain.requestOf(keyOfFilename(specifier)))) return specifier
    if (options?.paths !== undefined) return byNode()
    const requestOf = (): ModuleRequest => {
      return { referrer: from ? keyOfFilename(from) : null, specifier, kind: 'require', platform: 'node' }
    }
    let found: Found
    if (chain.isCustomFor(from ?? specifier) || (from && compiledFile.test(from))) {
      const request = requestOf()
      try {
        found = chain.find(request)
      } catch (error) {
        // Node also knows NODE_PATH and `require.extensions`.
        if (chain.leavesToNode(error, request)) return byNode()
        throw error
      }
      if (prefersNode() && chain.isPlain(found)) return byNode()
    } else {
      try {
        return byNode()
      } catch (error) {
        // Programs often try for an optional dependency, which must not cost them the start of a thread.
        if (from && (from.includes('node_modules') || specifier[0] !== '.')) throw error
        found = chain.findInstead(requestOf(), error)
      }
    }
    if (Module.isBuiltin(found.key)) return found.key === `node:${specifier}` ? specifier : found.key
    const filename = filenameOf(found.key)
    resolved.set(filename, found)
    return filename
  }

  if (chain.isCustomFor(null)) {
    const { require: nodeRequire } = prototype
    prototype.require = function (specifier) {
      // Node hands these out without resolving them, and a loader may want to refuse one.
      if (Module.isBuiltin(specifier) && specifier.startsWith('node:')) Module._resolveFilename(specifier, this)
      return nodeRequire.call(this, specifier)
    }
  }

  prototype.load = function (filename) {
    // Node leaves this out when a preload has made it import the entry point.
    if (this === (process.mainModule as unknown)) this.id = '.'
    const isOurs =
      chain.isCustomFor(filename) || (compiledFile.test(filename) && !Module._extensions[extname(filename)])
    if (!isOurs || ownLibraries.has(filename)) return nodeLoad.call(this, filename)
    const key = resolved.get(filename)?.key ?? keyOfFilename(filename)
    const request = chain.requestOf(key) ?? resolved.get(filename)?.request ?? requestFor(key, 'require')
    // The program has taken the module out of `require.cache`, and may have edited it or one of its side files.
    if (loadedKeys.has(key)) chain.service.invalidate(key)
    loadedKeys.add(key)
    const { type } = chain.find(request)
    if (type === types.addon || (type === types.unknown && isAbsolute(filename))) return nodeLoad.call(this, filename)
    const source = sourceOf(chain, chain.service.resolveSync(request))
    chain.remember(key, request)
    evaluate(this, filename, type, source)
  }
}

function evaluate(module: CommonJsModule, filename: string, type: string, source: string): void {
  module.filename = filename
  module.paths = Module._nodeModulePaths(isAbsolute(filename) ? dirname(filename) : process.cwd())
  if (type === types.json) module.exports = parseJson(source, filename)
  else module._compile(source, filename, type === types.javascript ? 'module' : 'commonjs')
  module.loaded = true
}
