// What a required module runs. Tools wrap `require.extensions` and `registerHooks`, before and after us, and all of
// them end in one read of the file. So the chain's body takes the place of what that read gives.
import { dirname, extname, isAbsolute } from 'node:path'
import { pathOfKey } from '../../files/paths.ts'
import { LoaderError } from '../../protocol/errors.ts'
import { isCompiledSource, type ResolvedModule, types } from '../../protocol/messages.ts'
import { staticImports } from '../../protocol/source-text.ts'
import { orNothing } from '../../system/or-nothing.ts'
import type { Patches } from '../../system/patches.ts'
import { type Chain, type Found, isAsOnDisk, isCompiled, requestFor } from './chain.ts'
import { keyOfFilename } from './filenames.ts'
import { type CommonJsModule, type Handler, Module } from './internals.ts'
import { isOwn } from './requires.ts'
import { dataOf, formatOf, sourceOf } from './sources.ts'

// An import would have Node load all that this module loads on first use.
const fs = process.getBuiltinModule('node:fs')

const compiledExtensions = ['.ts', '.tsx', '.jsx', '.mts', '.cts']
/** Marks a module whose body is on its way. Copies of this package must agree on it. */
const isSupplied = Symbol.for('loadline.supplied')

export function hookLoading(chain: Chain, patches: Patches): void {
  const { prototype, _extensions: handlers } = Module
  const { load: nodeLoad } = prototype
  const loadedKeys = new Set<string>()

  /** Nothing, for a file that is left to Node. */
  function bodyOf(filename: string): ResolvedModule | undefined {
    const found = chain.modules.get(filename) ?? chain.findOrLeave(requestFor(keyOfFilename(filename), 'require'))
    if (!found) return undefined
    // The program has taken the module out of `require.cache`, and may have edited it or one of its side files.
    if (loadedKeys.has(found.key)) chain.forget(found.key)
    loadedKeys.add(found.key)
    const { type } = chain.find(found.request)
    if (type === types.addon || (type === types.unknown && isAbsolute(filename))) return undefined
    chain.modules.set(filename, found)
    return chain.load(found)
  }

  /** `byHandlers` is the rest of Node's way to load a file. */
  function load(module: CommonJsModule, filename: string, byHandlers: () => void): void {
    const isLeft = patches.isUndone || isSupplied in module || isOwn(filename)
    const resolved = isLeft ? undefined : bodyOf(filename)
    if (!resolved) byHandlers()
    else if (suitsHandler(resolved.type, filename)) supply(chain, module, filename, resolved, byHandlers)
    else evaluate(chain, module, filename, resolved)
  }

  patches.set(prototype, 'load', function (this: CommonJsModule, filename) {
    // Node leaves this out when a preload has made it import the entry point.
    if (this === (process.mainModule as unknown)) this.id = '.'
    if (!chain.isCustomFor(filename)) return nodeLoad.call(this, filename)
    load(this, filename, () => nodeLoad.call(this, filename))
  })

  for (const extension of compiledExtensions) {
    const handler = (handlers[extension] ?? handlers['.js']) as Handler
    patches.set(handlers, extension, (module, filename) => load(module, filename, () => handler(module, filename)))
  }
}

/** Whether the handler that Node chooses for a filename expects this type. */
function suitsHandler(type: string, filename: string): boolean {
  if (!isAbsolute(filename)) return false
  const extension = extname(filename)
  if (type === types.json) return extension === '.json'
  const isCode = type === types.javascript || type === types.commonjs
  return isCode && (/^\.[cm]?js$/.test(extension) || isCompiledSource(filename) || !Module._extensions[extension])
}

function supply(
  chain: Chain,
  module: CommonJsModule,
  filename: string,
  resolved: ResolvedModule,
  byHandlers: () => void,
): void {
  const { readFileSync } = fs
  const ownCompile = Object.getOwnPropertyDescriptor(module, '_compile')
  const { _compile: nextCompile } = module
  let isOpen = true
  let source: string | undefined
  // A tool that edits the code on its way, as coverage tools do, needs the map.
  const textOf = (): string => sourceOf(chain, resolved, module._compile !== compile)

  function read(this: unknown, ...args: Parameters<typeof readFileSync>): string | Buffer {
    const [path, options] = args
    const encoding = typeof options === 'string' ? options : options?.encoding
    if (!isOpen || path !== filename || !encoding) return readFileSync.apply(this, args)
    source ??= textOf()
    return source
  }

  function close(): void {
    isOpen = false
    if (fs.readFileSync === read) fs.readFileSync = readFileSync
  }

  function compile(this: CommonJsModule, given: string, name: string, format?: string): unknown {
    close()
    // Node keeps what it read when it looked for the names that an ES module can import.
    const isUnread = source === undefined && isAsOnDisk(resolved.key, given)
    if (isUnread) source = textOf()
    const code = isUnread ? (source as string) : given
    // Node goes by a file's name, and would strip types again. Code that a tool has edited may be in any format.
    const toolsFormat = format === 'module' || format === 'commonjs' ? format : undefined
    const ownFormat = code === source ? formatOf(resolved.type) : toolsFormat
    if ((ownFormat ?? formatOf(resolved.type)) === 'module') checkImports(chain, this, resolved.key, code)
    return nextCompile.call(this, code, name, ownFormat)
  }

  Object.defineProperty(module, isSupplied, { value: true, configurable: true })
  Object.defineProperty(module, '_compile', { value: compile, writable: true, configurable: true })
  fs.readFileSync = read as typeof readFileSync
  try {
    byHandlers()
  } finally {
    close()
    Reflect.deleteProperty(module, isSupplied)
    if (ownCompile) Object.defineProperty(module, '_compile', ownCompile)
    else Reflect.deleteProperty(module, '_compile')
  }
}

/** For a module that is no file, or whose type is not the one that its name suggests. */
export function evaluate(chain: Chain, module: CommonJsModule, filename: string, resolved: ResolvedModule): void {
  const { key, type } = resolved
  const path = pathOfKey(key)
  module.filename = filename
  module.paths = Module._nodeModulePaths(path ? dirname(path) : process.cwd())
  if (type === types.javascript) {
    const source = sourceOf(chain, resolved)
    checkImports(chain, module, key, source)
    module._compile(source, filename, 'module')
  } else if (type === types.commonjs) module._compile(sourceOf(chain, resolved), filename, 'commonjs')
  else module.exports = dataOf(resolved)
  module.loaded = true
}

/**
 * Before Node 22.15, the static imports of a required ES module reach no hook. So they pass through the chain here, and
 * Node may go on only if it will come to the same modules.
 */
function checkImports(chain: Chain, module: CommonJsModule, key: string, source: string): void {
  if (Module.registerHooks || module === (process.mainModule as unknown)) return
  const sources = new Map([[key, source]])
  // A map's iterator visits what is added meanwhile.
  for (const [referrer, text] of sources) {
    for (const request of orNothing(() => staticImports(referrer, text)) ?? []) {
      const found = chain.findOrLeave({ ...request, platform: 'node' })
      if (!found) continue
      const imported = chain.service.resolveSync(found.request)
      if (!isAsNodeHasIt(chain, found, imported)) throw requireError(key, found)
      if (imported.type !== types.javascript || sources.has(imported.key)) continue
      sources.set(imported.key, new TextDecoder().decode(imported.body))
    }
  }
}

function isAsNodeHasIt(chain: Chain, found: Found, { key, type, body }: ResolvedModule): boolean {
  const { specifier, referrer, attributes } = found.request
  if (!body) return key === specifier || key === `node:${specifier}`
  if (isCompiled(key) || !(key.startsWith('data:') || isAsOnDisk(key, body))) return false
  if (!formatOf(type) || (type === types.json) !== (attributes?.type === 'json')) return false
  const isNamed = (specifier[0] === '.' || URL.canParse(specifier)) && URL.canParse(specifier, referrer as string)
  if (isNamed && new URL(specifier, referrer as string).href === key) return true
  return !chain.hasDiverted(found)
}

/** Tools know this code, and answer it with `import()`. */
function requireError(key: string, { request }: Found): Error {
  const message =
    `Cannot require the ES module ${key}: '${request.specifier}', which ${request.referrer} imports, needs a loader or ` +
    `TypeScript, and Node ${process.versions.node} shows such imports to no hook. Use import(), or Node 22.15 or later`
  return new LoaderError(message, { code: 'ERR_REQUIRE_ESM', specifier: request.specifier, referrer: request.referrer })
}
