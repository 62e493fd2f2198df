// A scope has answers of its own, so that one guest's confinement and policy never serve another, and it pays for what
// the service holds on its behalf. Bodies are shared, and outlast their scopes only while there is room.
import type { Call } from '../protocol/call.ts'
import { encodeData } from '../protocol/data.ts'
import { refusal } from '../protocol/errors.ts'
import { Flag, Kind } from '../protocol/frames.ts'
import type { ModuleRequest, RequestScope, ResolvedModule } from '../protocol/messages.ts'
import {
  allOptional,
  checkOptions,
  type OptionRules,
  pathRule,
  stringRule,
  wholeNumberRule,
} from '../protocol/options.ts'
import type { Answers } from './answers.ts'
import type { EntryRoots } from './entry-roots.ts'
import { changedBy, type Edge, type ModuleMap, User } from './module-map.ts'
import { checkFolder } from './options.ts'
import type { Positions } from './positions.ts'
import type { Requests } from './requests.ts'
import type { ResolveOptions, Scope, ScopeOptions } from './types.ts'

interface ScopesSetup {
  begin(request: ModuleRequest, options?: ResolveOptions, scope?: string): Call
  readonly answers: Answers
  readonly map: ModuleMap
  readonly requests: Requests
  readonly positions: Positions
  /** Present if the service has no root of its own. */
  readonly entryRoots: EntryRoots | undefined
}

const scopeRules: OptionRules<ScopeOptions> = allOptional({
  root: pathRule,
  name: stringRule,
  memoryLimit: wholeNumberRule(1, 2 ** 40, 'bytes'),
})

/** What an answer or a module costs beside its text, on both sides of the bus. */
const overhead = 256
/** Bytes of bodies that are kept for later scopes when none that is open uses them. */
const maxIdleBytes = 64 * 1024 * 1024

const sizeOf = ({ key, body, compiled, bodyBasis }: Edge): number =>
  4 * overhead + key.length + bodyBasis.length + (body?.length ?? 0) + (compiled?.length ?? 0)

export class Scopes {
  readonly #setup: ScopesSetup
  /** For each open scope, the modules that it has been given, and what fetches their source maps. */
  readonly #open = new Map<Set<Edge>, Scope['resolveSync']>()
  readonly #holders = new Map<Edge, number>()
  /** The least recently used comes first. */
  readonly #idle = new Set<Edge>()
  #idleBytes = 0

  constructor(setup: ScopesSetup) {
    this.#setup = setup
  }

  open(options: ScopeOptions): Scope {
    checkOptions(options, scopeRules)
    const { begin, answers, map, positions, entryRoots } = this.#setup
    const { name, memoryLimit = Number.POSITIVE_INFINITY } = options
    const root = options.root === undefined ? undefined : checkFolder('root', options.root)
    const held = new Set<Edge>()
    /** The code that it runs under each key, whatever the service has by now. */
    const running = new Map<string, Edge>()
    const charged = new WeakSet<Edge>()
    /** It is fixed by the first request, which may decide the root. */
    let text = ''
    let memoryUsed = 0
    let awaited = 0
    let isClosed = false

    const refuseIfOver = (call: Call, more: number): void => {
      if (memoryUsed + more <= memoryLimit) return
      throw refusal(
        call,
        'ERR_LIMIT_EXCEEDED',
        `the program's modules would take more than its memoryLimit of ${memoryLimit} bytes`,
      )
    }

    const admit = (request: ModuleRequest, given: ResolveOptions | undefined): Call => {
      let call = begin(request, given, text)
      if (isClosed) throw refusal(call, 'ERR_SERVICE_CLOSED', 'its scope is closed')
      if (!text) {
        const id = Math.random().toString(36).slice(2)
        text = JSON.stringify({ id, name, root: root ?? entryRoots?.rootFor(call) } satisfies RequestScope)
        call = { ...call, scope: text }
        map.openScope(text)
      }
      if (memoryUsed + call.specifier.length > memoryLimit && !charged.has(map.edge(call) as Edge)) {
        refuseIfOver(call, call.specifier.length)
      }
      return call
    }

    const charge = (call: Call, result: ResolvedModule): ResolvedModule => {
      const edge = map.edge(call)
      const module = edge && result.body && map.moduleOf(edge)
      const isNew = edge && !charged.has(edge)
      const before = memoryUsed
      if (isNew) memoryUsed += overhead + (call.referrer?.length ?? 0) + edge.name.length + edge.key.length
      if (module && !held.has(module)) {
        memoryUsed += sizeOf(module)
        this.#hold(module, held)
        if (!(module.flags & Flag.Content) && !running.has(module.key)) running.set(module.key, module)
      }
      if (memoryUsed > before) refuseIfOver(call, 0)
      if (isNew) charged.add(edge)
      return result
    }

    const resolveSync: Scope['resolveSync'] = (request, given) => {
      const call = admit(request, given)
      return charge(call, answers.answerSync(call, given))
    }

    /** What is still being made for it would otherwise outlast it. */
    const releaseIfDone = (): void => {
      if (isClosed && awaited === 0 && this.#open.delete(held) && text) this.#release(text, held)
    }

    const close = (): void => {
      isClosed = true
      releaseIfDone()
    }

    this.#open.set(held, resolveSync)
    return {
      resolveSync,
      async resolve(request, given) {
        const call = admit(request, given)
        awaited++
        try {
          return charge(call, await answers.answer(call, given))
        } finally {
          awaited--
          releaseIfDone()
        }
      },
      originalPosition: (position) => positions.original(position, running.get(position.key), resolveSync),
      get memoryUsed() {
        return memoryUsed
      },
      close,
      [Symbol.dispose]: close,
    }
  }

  /** Guests go on running modules that are about to be dropped, and the chain will no longer have their source maps. */
  keepMapsOf(changed: readonly string[]): void {
    const isChanged = changedBy(changed)
    for (const [held, resolveSync] of this.#open) {
      for (const module of [...held].filter(isChanged)) this.#setup.positions.stepsOf(module, resolveSync)
    }
  }

  #hold(module: Edge, held: Set<Edge>): void {
    held.add(module)
    this.#holders.set(module, (this.#holders.get(module) ?? 0) + 1)
    if (this.#idle.delete(module)) this.#idleBytes -= sizeOf(module)
  }

  #release(scope: string, held: Set<Edge>): void {
    const { map, requests } = this.#setup
    for (const module of held) {
      const others = (this.#holders.get(module) as number) - 1
      if (others > 0) this.#holders.set(module, others)
      else this.#holders.delete(module)
    }
    const dropped: string[] = []
    const drop = (module: Edge): void => {
      if (module.isDropped || module.usedBy & User.Service) return
      map.drop(module)
      dropped.push(module.key)
    }
    for (const module of [...map.closeScope(scope), ...held]) {
      if (this.#holders.has(module) || this.#idle.has(module) || module.isDropped) continue
      // Such a key is the guest's own text, which no other is likely to ask for.
      if (module.key.startsWith('data:')) drop(module)
      else {
        this.#idle.add(module)
        this.#idleBytes += sizeOf(module)
      }
    }
    for (const module of this.#idle) {
      if (this.#idleBytes <= maxIdleBytes) break
      this.#idle.delete(module)
      this.#idleBytes -= sizeOf(module)
      drop(module)
    }
    requests.threads?.send([Kind.Release, scope, encodeData(dropped), null])
  }
}
