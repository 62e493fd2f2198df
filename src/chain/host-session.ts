// Serves the whole chain to one host: it finishes what leaves the chain, and sends each body once.
import { type Ask, askOf, type Call, edgeOf, formOf } from '../protocol/call.ts'
import { decodeData } from '../protocol/data.ts'
import { describeRequest, LoaderError, quote } from '../protocol/errors.ts'
import { type Content, Flag, type Frame, type InvalidateFrame, Kind, type Send } from '../protocol/frames.ts'
import { type ModuleRequest, types, wantsContent } from '../protocol/messages.ts'
import type { Delivered } from '../protocol/plan.ts'
import { NameTable } from '../system/name-table.ts'
import type { Activity } from './activity.ts'
import type { Answer, BodyTable } from './body.ts'
import { failureFrame, find, type Hop, type Link, type Loaded, layersFrame, type Server, withContent } from './link.ts'
import { Prefetcher, prefetchId } from './prefetch.ts'

/** A body in a form that its engine loads faster, and the static imports that were found on the way. */
export interface Precompiled {
  readonly bytes: Uint8Array
  readonly imports: ModuleRequest[]
}

/** What all the sessions of a thread have in common. */
export interface SessionSetup {
  readonly chain: Link
  readonly bodies: BodyTable
  readonly activity: Activity
  readonly prefetchWidth: number
  /** Makes JavaScript of TypeScript and JSX. */
  readonly compile: Hop
  precompile(key: string, type: string, content: Content): Precompiled | undefined
  invalidate(keys: readonly string[], filesChanged: boolean): void
  /** Wakes the thread, which has prefetches to start. */
  wake(): void
  /** Called when the session has answered all that it was working on. */
  afterAnswer(): void
}

/** What an edge costs the host in memory beside its body, roughly. */
const edgeWeight = 512

export class HostSession implements Server {
  readonly prefetcher: Prefetcher
  readonly #setup: SessionSetup
  readonly #send: Send
  /** By form and key, the bodies that the host has. */
  readonly #delivered = new NameTable<boolean>()
  /** The host's count of its invalidations. It ignores what was begun before the last, and asks again. */
  #generation: number
  /** Keys of the bodies sent in this generation, in order. The host says how many of them arrived in time. */
  #sent: string[] = []
  #open = 0

  constructor(setup: SessionSetup, send: Send, { generation, forms, keys }: Delivered) {
    this.#setup = setup
    this.#send = send
    this.#generation = generation
    for (const [index, key] of keys.entries()) this.#delivered.set(forms[index] ?? null, key, true)
    this.prefetcher = new Prefetcher((ask) => this.#answer(ask), setup)
  }

  load = (ask: Ask): Promise<Loaded> => {
    const { chain, bodies, compile } = this.#setup
    return find(ask, chain, bodies, this).then((answer) =>
      needsCompiling(ask.call, answer)
        ? compile(ask.call, async () => answer).then((compiled) => this.#readIfNew(ask, compiled))
        : this.#readIfNew(ask, answer),
    )
  }

  receive(frame: Frame): void {
    if (frame[0] === Kind.Invalidate) this.#invalidate(frame)
    if (frame[0] !== Kind.Resolve && frame[0] !== Kind.Read) return
    const ask = askOf(frame)
    const ahead = frame[0] === Kind.Resolve ? this.prefetcher.claim(ask.call, frame[8]) : undefined
    void (ahead ? this.#answerAfter(ahead, ask) : this.#answer(ask))
  }

  /** The one way that anything reaches the host, asked for or not. Gives what it threw, if it failed. */
  async #answer(ask: Ask): Promise<unknown> {
    const generation = this.#generation
    const tableGeneration = this.#setup.bodies.generation
    this.#open++
    try {
      const loaded = await this.load(ask)
      if (ask.flags & Flag.Layers) this.#send(await layersFrame(ask, loaded, generation))
      else if (generation === this.#generation) this.#deliver(ask, loaded, tableGeneration)
      // The host will never hear of this body, and so could never have it dropped.
      else if (loaded.content !== undefined) loaded.answer.body?.forget(ask.call.origin)
      return undefined
    } catch (error) {
      if (ask.id !== prefetchId) this.#send(failureFrame(ask.id, error))
      return error
    } finally {
      if (--this.#open === 0 && ask.id !== prefetchId) this.#setup.afterAnswer()
    }
  }

  /** A request for an edge that is being prefetched shares that work. */
  async #answerAfter(prefetch: Promise<unknown>, ask: Ask): Promise<void> {
    const error = await prefetch
    if (error === undefined) this.#send([Kind.Covered, ask.id])
    else if (ask.flags & Flag.WithBody) this.#send(failureFrame(ask.id, error))
    // It may have failed on a body, which a request for the key alone does not need.
    else await this.#answer(ask)
  }

  #readIfNew(ask: Ask, answer: Answer): Loaded | Promise<Loaded> {
    const { flags, call } = ask
    if (flags & Flag.WithBody) checkFinished(call, answer)
    const isWanted = flags & Flag.WithBody ? !this.#isDelivered(ask, answer) : flags & Flag.Layers
    return isWanted ? withContent(answer, call) : { answer, content: undefined }
  }

  #deliver(ask: Ask, loaded: Loaded, tableGeneration: number): void {
    const { id, flags: wanted, call } = ask
    const { answer } = loaded
    const { key, type, body, data } = answer
    // Checked again, since another request for the same key may have got here first.
    const content = loaded.content !== undefined && this.#isDelivered(ask, answer) ? undefined : loaded.content
    const isCode = content !== undefined && !wantsContent(call.attributes)
    const isDerived = body?.maker.isDerived
    const flags = formFlag(call) | (body ? Flag.HasBody : 0) | (isDerived ? Flag.Derived : 0)
    const basis = wanted & Flag.WithBasis ? answer.basis : ''
    const bodyBasis =
      body && content !== undefined && (isDerived || wanted & Flag.WithBasis) ? body.maker.bodyBasis : ''
    const generation = this.#generation

    const precompiled = isCode && wanted & Flag.Compile ? this.#setup.precompile(key, type, content) : undefined
    if (precompiled) this.#send([Kind.Compiled], precompiled.bytes)
    if (id === prefetchId) {
      const weight = this.prefetcher.charge(edgeWeight + (content?.length ?? 0) + (precompiled?.bytes.length ?? 0))
      const edge = [call.referrer as string, edgeOf(call)] as const
      this.#send([Kind.Prefetched, weight, flags, key, type, data, '', basis, bodyBasis, generation, ...edge], content)
    } else this.#send([Kind.Result, id, flags, key, type, data, '', basis, bodyBasis, generation], content)

    // The host may come back for the body, or for its source maps.
    if (body && (content === undefined ? !this.#isDelivered(ask, answer) : isDerived)) {
      this.#setup.bodies.set({ keeper: this, key, type, route: 0 }, body, tableGeneration)
    }
    if (content === undefined) return
    this.#delivered.set(formOf(flags), key, true)
    this.#sent.push(key)
    if (isCode && wanted & Flag.Prefetch && type === types.javascript) {
      this.prefetcher.follow(ask, key, content, precompiled?.imports)
    }
  }

  #invalidate([, filesChanged, encodedKeys, bodiesReceived]: InvalidateFrame): void {
    const keys = [...(decodeData(encodedKeys) as string[]), ...this.#sent.slice(bodiesReceived)]
    this.#generation++
    this.#sent = []
    for (const form of [formOf(0), formOf(Flag.Content)]) {
      for (const key of keys) if (this.#delivered.get(form, key)) this.#delivered.set(form, key, false)
    }
    this.prefetcher.reset()
    this.#setup.invalidate(keys, filesChanged === 1)
  }

  /** A host that asks for the body of a known key has the last word on whether it lacks it. */
  #isDelivered({ call, known }: Ask, { key }: Answer): boolean {
    return !known && this.#delivered.get(formOf(formFlag(call)), key) === true
  }
}

const formFlag = ({ attributes }: Call): number => (wantsContent(attributes) ? Flag.Content : 0)

function needsCompiling(call: Call, { type, body }: Answer): boolean {
  const isSource = type === types.typescript || type === types.tsx || type === types.jsx
  return isSource && body !== undefined && !wantsContent(call.attributes)
}

/** Checks that what left the chain is a module of the kind that the importer asked for. */
function checkFinished(call: Call, { key, type, body }: Answer): void {
  if (!body || wantsContent(call.attributes)) return
  // Node has its own answer to such a file: `require` runs it, and a program may have set `require.extensions`.
  if (type === types.unknown && !(call.platform === 'node' && call.kind === 'require')) {
    const advice = "Add a loader for it, or import it with { type: 'text' } or { type: 'bytes' }"
    const message = `No loader turned ${quote(key)} into a module (requested as ${describeRequest(call)}). ${advice}`
    throw new LoaderError(message, { code: 'ERR_UNKNOWN_FILE_EXTENSION' })
  }
  if (call.attributes.type === 'json' && type !== types.json) {
    const message = `${describeRequest(call)} was imported with { type: 'json' }, but ${quote(key)} is ${type}`
    throw new LoaderError(message, { code: 'ERR_IMPORT_ATTRIBUTE_TYPE_INCOMPATIBLE' })
  }
}
