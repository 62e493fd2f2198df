// The host's side of a warm start: it puts what earlier runs learned into the module map, just before it is asked for.
import { isInstalledKey } from '../files/paths.ts'
import type { Call } from '../protocol/call.ts'
import { Flag } from '../protocol/frames.ts'
import type { Answers } from '../service/answers.ts'
import type { Freshness } from '../service/freshness.ts'
import type { Edge, ModuleMap } from '../service/module-map.ts'
import type { Position, ResolveOptions } from '../service/types.ts'
import { checksum } from '../system/hash.ts'
import { isPlainFile, type Memory } from './memory.ts'
import type { Scout } from './scout.ts'

/** More static imports than this are looked for in a set. */
const fewImports = 8

export function answersFrom(
  memory: Memory,
  freshness: Freshness,
  map: ModuleMap,
  scout: Scout | undefined,
  answers: Answers,
): Answers {
  const importsOf = new WeakMap<Edge, string[] | Set<string>>()
  /** A map in a file of its own is no part of a module's basis, so positions in it are not kept. */
  const holdsOwnMaps = new WeakSet<Edge>()
  let mayBeTransferred = false

  /** An engine asks for these as soon as it has their module, before any code runs that could write a file. */
  function isStaticImport({ referrer, specifier, kind }: Call): boolean {
    const module = referrer !== null && kind === 'import' ? map.module(referrer) : undefined
    const imports = module && importsOf.get(module)
    return Array.isArray(imports) ? imports.includes(specifier) : imports?.has(specifier) === true
  }

  function recall(call: Call, options: ResolveOptions | undefined): void {
    let edge = map.edge(call)
    const wantsBody = options?.body !== false
    if ((edge && !(wantsBody && map.lacksBody(edge))) || call.data !== null) return
    if (call.referrer === null) memory.reader.refresh()
    if (memory.reader.isEmpty) return
    if (!isStaticImport(call)) freshness.lookAfresh(call, options)
    // Node copies a body before its program could touch it, and need not load what protects one.
    if (call.platform !== 'node' && !mayBeTransferred) protectBodies()
    const known = edge ? undefined : memory.edge(call)
    if (known) edge = map.addKnown(call, known)
    // However a package came to one of the project's files, that file's surroundings may have changed.
    if (edge && isInstalledKey(call.referrer) && !isInstalledKey(edge.key) && isPlainFile(edge.key)) memory.disk.doubt()
    const isPlain = edge && !(edge.flags & Flag.ByLoader)
    const body = edge && isPlain && wantsBody && map.lacksBody(edge) ? memory.body(call, edge) : undefined
    if (!edge || !body) return
    const module = map.addKnownBody(call, edge, body.bytes, body.basis)
    importsOf.set(module, body.imports.length > fewImports ? new Set(body.imports) : body.imports)
    scout?.(call, options, edge.key, body.imports)
  }

  /** A caller who transferred one body's buffer would empty others. */
  function protectBodies(): void {
    mayBeTransferred = true
    memory.reader.onRead = process.getBuiltinModule('node:worker_threads').markAsUntransferable
  }

  return {
    ...answers,
    answerSync(call, options) {
      recall(call, options)
      return answers.answerSync(call, options)
    },
    answer(call, options) {
      recall(call, options)
      return answers.answer(call, options)
    },
    // Some libraries read a stack whenever they load, and that should start no thread and decode no map.
    layersOf(module, scope, maxWait) {
      const ask = () => answers.layersOf(module, scope, maxWait)
      const layers = kept('\0layers', module, ask, ({ length }) => length > 0)
      if (layers.every((layer) => 'json' in layer)) holdsOwnMaps.add(module)
      return layers
    },
    originalOf(module, position, find) {
      if (!(module.flags & Flag.Derived)) return find()
      const isLasting = (found?: Position) => found !== undefined && holdsOwnMaps.has(module)
      return kept(`\0${position.line}:${position.column}`, module, find, isLasting)
    },
  }

  /** What `make` gave in an earlier run for the same body, made from the same files. */
  function kept<T>(group: string, module: Edge, make: () => T, isWorthKeeping: (made: T) => boolean): T {
    const name = `${checksum(module.body as Uint8Array)} ${module.key}`
    const bytes = memory.reader.getBytes(group, name, memory.disk)?.[1]
    if (bytes) return JSON.parse(new TextDecoder().decode(bytes))
    const made = make()
    if (isPlainFile(module.key) && isWorthKeeping(made)) {
      memory.writer.add(group, name, [], memory.disk.byContent(module.bodyBasis), Buffer.from(JSON.stringify(made)))
    }
    return made
  }
}
