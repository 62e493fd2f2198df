import { type Call, callOf, edgeOf, formOf } from '../../protocol/call.ts'
import { decodeData } from '../../protocol/data.ts'
import { Flag, type InvalidateFrame, Kind, type ReadFrame, type ResolveFrame } from '../../protocol/frames.ts'
import { types, wantsContent } from '../../protocol/messages.ts'
import type { Delivered } from '../../protocol/plan.ts'
import type { MapLayer } from '../../protocol/source-map.ts'
import { NameTable } from '../../system/name-table.ts'
import type { Compiled } from '../bytecode/compiler.ts'
import type { Answer } from '../links/link.ts'
import type { Send } from '../links/link-client.ts'
import { LinkServer } from '../links/link-server.ts'
import type { Activity } from '../realm/activity.ts'
import { type Content, type Source, textOf } from '../source.ts'
import type { Commons } from './commons.ts'
import { type Compiler, checkFinished, needsCompiling } from './finish.ts'
import { Prefetcher } from './prefetch.ts'

/** What an edge costs the host in memory beside its body, roughly. */
const edgeWeight = 512

/** Serves the whole chain to the host: it sends each body once, with the first result that needs it, and prefetches. */
export class Front extends LinkServer {
  readonly prefetcher: Prefetcher
  readonly #commons: Commons
  readonly #compiler: Compiler
  /** Derived bodies that the host still runs, and that the chain has dropped for another host. */
  readonly #superseded = new Map<string, Content>()
  /** By form and key, the bodies that the host has. */
  readonly #delivered = new NameTable<boolean>()
  /** Keys of the bodies sent since the last invalidation, in order. Work begun before it holds an older list. */
  #sent: string[] = []
  /** Whether the host's latest request for a module wanted bytecode. Prefetch does as that did. */
  #wantsBytecode = false

  constructor(commons: Commons, send: Send, activity: Activity, { forms, keys }: Delivered) {
    super(commons.chain, send)
    this.#commons = commons
    this.#compiler = commons.compiler
    commons.fronts.add(this)
    for (const [index, key] of keys.entries()) this.#delivered.set(forms[index] ?? null, key, true)
    this.prefetcher = new Prefetcher((call) => this.#prefetch(call), activity)
  }

  override otherPrefetches(origin: number): number {
    return this.prefetcher.countOthers(origin)
  }

  protected override async resolve(frame: ResolveFrame): Promise<void> {
    const id = frame[1]
    const flags = frame[2]
    const call = callOf(frame)
    const epoch = this.#sent
    let { era } = this.#commons
    this.#noteEngine(flags, call)
    try {
      const ahead = this.prefetcher.claim(call, frame[8])
      if (ahead && (await ahead.then(succeeded, flags & Flag.WithBody ? undefined : failed))) {
        return this.send([Kind.Covered, id])
      }
      // `this.answer`, spelled out to spare the most timed path a promise.
      let answer = await this.chain.resolve(call)
      if (needsCompiling(call, answer)) answer = await this.#compiler.compile(call, answer)
      if (!(flags & Flag.WithBody)) return this.sendResult(id, answer, flagsOf(call, answer))
      if (this.#dropIfOutdated(call, answer.key)) {
        era = this.#commons.era
        answer = await this.answer(call)
      }
      const reading = this.#readIfNew(call, answer)
      const content = reading instanceof Promise ? await reading : reading
      if (this.#isCurrent(epoch, era, call, answer)) this.#deliver(id, flags, call, answer, content)
    } catch (error) {
      this.fail(id, error)
    }
  }

  protected override async read(frame: ReadFrame): Promise<void> {
    const [, id, flags, , , , , , key, type] = frame
    const call = callOf(frame)
    this.#dropIfOutdated(call, key)
    const epoch = this.#sent
    const { era } = this.#commons
    this.#noteEngine(flags, call)
    const answer = { key, type, source: await this.sourceOf(call, key, type), data: null, loader: '' }
    const content = await this.#readIfNew(call, answer)
    if (this.#isCurrent(epoch, era, call, answer)) this.#deliver(id, flags, call, answer, content)
  }

  protected override async answer(call: Call): Promise<Answer> {
    const answer = await this.chain.resolve(call)
    return needsCompiling(call, answer) ? this.#compiler.compile(call, answer) : answer
  }

  /** The host ignores whatever is on its way, up to the reply, and then asks again for what it was waiting for. */
  protected override invalidate([, filesChanged, encodedKeys, bodiesReceived]: InvalidateFrame): void {
    const keys = [...(decodeData(encodedKeys) as string[]), ...this.#sent.slice(bodiesReceived)]
    this.#sent = []
    for (const form of [formOf(0), formOf(Flag.Content)]) {
      for (const key of keys) if (this.#delivered.get(form, key)) this.#delivered.set(form, key, false)
    }
    this.prefetcher.reset()
    const outdated = filesChanged === 1 && this.#commons.isShared ? this.#commons.outdated() : []
    this.#commons.drop([...keys, ...outdated], filesChanged === 1)
    for (const key of keys) this.#superseded.delete(key)
    this.send([Kind.Invalidated])
  }

  noteSuperseded(keys: readonly string[]): void {
    for (const key of keys) {
      const source = this.#commons.sent.get(key)
      const isRunning = source?.recipe.isDerived && this.#delivered.get(formOf(0), key) && !this.#superseded.has(key)
      if (isRunning && source.content !== undefined) this.#superseded.set(key, source.content)
    }
  }

  /** The maps of a newer body would give wrong positions in the host's. */
  protected override async layersOf(key: string, source: Source, origin: number): Promise<MapLayer[]> {
    const running = this.#superseded.get(key)
    return running === undefined || textOf(running) === textOf(await source.read(origin)) ? source.layers(origin) : []
  }

  /** The host is gone. */
  leave(): void {
    this.#commons.fronts.delete(this)
    this.prefetcher.reset()
  }

  /** Resolves an edge that the host has not asked for, sends the result, and returns its weight. */
  async #prefetch(call: Call): Promise<number> {
    const epoch = this.#sent
    let { era } = this.#commons
    let answer = await this.answer(call)
    if (this.#dropIfOutdated(call, answer.key)) {
      era = this.#commons.era
      answer = await this.answer(call)
    }
    const reading = this.#readIfNew(call, answer)
    const body = this.#ifNew(call, answer, reading instanceof Promise ? await reading : reading)
    if (!this.#isCurrent(epoch, era, call, answer)) return 0
    const compiled = this.#sendCompiled(call, answer, body)
    const weight = edgeWeight + (body?.length ?? 0) + (compiled?.bytes.length ?? 0)
    const { key, type, data } = answer
    const referrer = call.referrer as string
    this.send([Kind.Prefetched, weight, flagsOf(call, answer), key, type, data, referrer, edgeOf(call)], body)
    if (body !== undefined) this.#afterSending(call, answer, body, true, compiled)
    return weight
  }

  #dropIfOutdated(call: Call, key: string): boolean {
    if (!this.#commons.isShared) return false
    const form = formOf(wantsContent(call.attributes) ? Flag.Content : 0)
    return !this.#delivered.get(form, key) && this.#commons.dropIfOutdated(key)
  }

  /** Work from before an invalidation is thrown away. What it read is forgotten, whichever host invalidated. */
  #isCurrent(epoch: string[], era: number, call: Call, answer: Answer): boolean {
    if (epoch !== this.#sent || era !== this.#commons.era) answer.source?.forget(call.origin)
    return epoch === this.#sent
  }

  #deliver(id: number, flags: number, call: Call, answer: Answer, content: Content | undefined): void {
    const body = this.#ifNew(call, answer, content)
    const compiled = this.#sendCompiled(call, answer, body)
    this.send([Kind.Result, id, flagsOf(call, answer), answer.key, answer.type, answer.data], body)
    if (body !== undefined) this.#afterSending(call, answer, body, (flags & Flag.Prefetch) !== 0, compiled)
  }

  #readIfNew(call: Call, answer: Answer): Content | Promise<Content> | undefined {
    checkFinished(call, answer)
    return this.#isDelivered(call, answer) ? undefined : answer.source?.read(call.origin)
  }

  /** Checked again as the body is sent, since another request for the same key may have got there first. */
  #ifNew(call: Call, answer: Answer, content: Content | undefined): Content | undefined {
    if (content === undefined || this.#isDelivered(call, answer)) return undefined
    this.sendSideFiles(answer)
    return content
  }

  #noteEngine(flags: number, { attributes }: Call): void {
    if (flags & Flag.WithBody && !wantsContent(attributes)) this.#wantsBytecode = (flags & Flag.Compile) !== 0
  }

  #sendCompiled(call: Call, { key, type }: Answer, body: Content | undefined): Compiled | undefined {
    if (!this.#wantsBytecode || body === undefined || wantsContent(call.attributes)) return undefined
    const compiled = this.#commons.bytecode.of(key, type, body)
    if (compiled) this.send([Kind.Compiled, key], compiled.bytes)
    return compiled
  }

  #afterSending(call: Call, answer: Answer, body: Content, prefetch: boolean, compiled: Compiled | undefined): void {
    this.#delivered.set(formOf(flagsOf(call, answer)), answer.key, true)
    this.#sent.push(answer.key)
    if (!wantsContent(call.attributes) || !this.#commons.sent.has(answer.key))
      this.#commons.noteSent(answer.key, answer.source)
    if (answer.source?.recipe.isDerived) this.keep(answer)
    if (prefetch && answer.type === types.javascript && !wantsContent(call.attributes)) {
      const imports = compiled?.imports.map(([specifier, attributes]) => ({ specifier, attributes }))
      this.prefetcher.follow(answer.key, body, call.platform, imports)
    }
  }

  #isDelivered(call: Call, answer: Answer): boolean {
    return this.#delivered.get(formOf(flagsOf(call, answer)), answer.key) === true
  }
}

const succeeded = (): boolean => true
/** A prefetch may have failed on a body, which a request for the key alone does not need. */
const failed = (): boolean => false

function flagsOf(call: Call, { source }: Answer): number {
  const content = wantsContent(call.attributes) ? Flag.Content : 0
  return source ? content | Flag.HasBody | (source.recipe.isDerived ? Flag.Derived : 0) : content
}
