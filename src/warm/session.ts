// The loader thread's side of a warm start: it writes down what it answers, and does nothing that is known already.

import { type Answer, LazyBody } from '../chain/body.ts'
import { loadlineFiles } from '../chain/cache/loader-code.ts'
import {
  type Delivery,
  HostSession,
  isFinished,
  type NewSession,
  resultFlags,
  type SessionSetup,
} from '../chain/host-session.ts'
import { isPlainImport } from '../chain/prefetch.ts'
import { type Basis, indirectly, loaderRan } from '../files/basis.ts'
import { Disk } from '../files/disk.ts'
import { Packages } from '../files/packages.ts'
import { type Ask, askOf, type Call } from '../protocol/call.ts'
import { Flag, type Frame, Kind, prefetchId } from '../protocol/frames.ts'
import { isCompiledSource } from '../protocol/messages.ts'
import { shippedPlan } from '../protocol/plan.ts'
import { type KnownEdge, Memory } from './memory.ts'
import { shareAmongSiblings } from './siblings.ts'

const largestBody = 32 * 1024 * 1024
const maxAwaitingRead = 50_000

/** Makes the sessions of a thread whose chain has no loaders but those of packages. */
export function warmSessions(setup: SessionSetup): NewSession {
  const { realm } = setup
  const memory = new Memory(realm.settings)
  const { disk } = realm.context
  /** The bodies that came from memory. */
  const recalled = new WeakSet<LazyBody>()
  /** An answer that a folder shares comes by many times. */
  const written = new WeakSet<Answer>()
  /** By key, what an answer rested on whose body the host may come back for. */
  const awaitingRead = new Map<string, Basis>()
  /** Its output is kept here, and so not in the cache of bodies too. */
  const compileUncached = realm.finisher({ ...shippedPlan('typescript'), cache: false })
  disk.wantsDigest = isCompiledSource

  async function compile(call: Call, answer: Answer): Promise<Answer> {
    if (answer.basis.includes(loaderRan)) return setup.compile(call, answer)
    return recalling(call, await compileUncached(call, answer))
  }

  function isKnownToHost(call: Call): boolean {
    const edge = memory.reader.isEmpty ? undefined : memory.edge(call)
    return edge !== undefined && (!(edge.flags & Flag.HasBody) || memory.importsOf(call, edge) !== undefined)
  }

  function edgeOf(call: Call, answer: Answer): KnownEdge {
    return { key: answer.key, type: answer.type, flags: resultFlags(call, answer) }
  }

  /** The same answer, with a body that is compiled only if no run has done that yet. */
  function recalling(call: Call, answer: Answer): Answer {
    const made = answer.body
    if (!made || made.isStarted || memory.reader.isEmpty) return answer
    const edge = edgeOf(call, answer)
    let basis: Basis | undefined
    const body: LazyBody = new LazyBody({
      isDerived: true,
      get bodyBasis() {
        return basis ?? made.maker.bodyBasis
      },
      async make(origin) {
        const known = memory.body(call, edge)
        basis = known?.basis
        if (known) recalled.add(body)
        return known?.bytes ?? made.read(origin)
      },
      layers: (_content, origin) => made.layers(origin),
      forget: (origin) => made.forget(origin),
    })
    return { ...answer, body }
  }

  /** What was compiled holds through a `touch` or a checkout, but not through another version of a compiler. */
  function basisOfCompiled(basis: Basis): Basis {
    if (memory.compilers === undefined) {
      const now = new Disk()
      // An upgrade may move a link, and leave the old files as they were.
      const [files, way] = now.track(() => loadlineFiles('loadline:typescript', new Packages(now)))
      memory.keepCompilers(now.byContent(way + now.basisNow(files)))
    }
    return disk.byContent(basis)
  }

  function keep({ call, known }: Ask, answer: Answer, { content, imports }: Delivery): void {
    const { key, body } = answer
    const edge = edgeOf(call, answer)
    // A body that was kept for the host comes without the answer that led to it.
    const basis = known && !answer.basis ? awaitingRead.get(key) : answer.basis
    if (basis === undefined || basis.includes(loaderRan) || !memory.isWorthKeeping(call, edge)) return
    if (!known && isFinished(call, answer)) memory.keepEdge(call, edge, basis)
    if (content === undefined || !body) {
      if (awaitingRead.size > maxAwaitingRead) awaitingRead.clear()
      if (body && !body.isStarted) awaitingRead.set(key, basis)
      return
    }
    awaitingRead.delete(key)
    if (recalled.has(body) || content.length > largestBody) return
    const { isDerived, bodyBasis } = body.maker
    const all = isDerived ? basisOfCompiled(bodyBasis + indirectly(basis)) : bodyBasis
    const bytes = typeof content === 'string' ? Buffer.from(content) : content
    if (all)
      memory.keepBody(call, edge, {
        bytes,
        basis: all,
        imports: imports.filter(isPlainImport).map(({ specifier }) => specifier),
      })
  }

  class WarmSession extends HostSession {
    readonly #dropShared = shareAmongSiblings(this, memory, disk)

    override receive(frame: Frame): void {
      if (frame[0] === Kind.Resolve || frame[0] === Kind.Read) memory.disk.doubt()
      else this.#dropShared()
      // The scout's request is one that the host has yet to make.
      if (frame[0] === Kind.Resolve && frame[1] === prefetchId) this.prefetcher.add(askOf(frame))
      else super.receive(frame)
    }

    protected override deliver(ask: Ask, answer: Answer, delivery: Delivery): void {
      // First, since a host that has its last module may exit.
      if (delivery.content !== undefined || !written.has(answer)) keep(ask, answer, delivery)
      written.add(answer)
      super.deliver(ask, answer, delivery)
    }
  }

  return (host, delivered) => new WarmSession({ ...setup, compile, isKnownToHost }, host, delivered)
}
