import { join, resolve } from 'node:path'
import { nodeConditions } from '../config/environment.ts'
import { fact, sideFilesIn } from '../files/basis.ts'
import { contains, isSecret, realPath } from '../files/paths.ts'
import { askOf, type Call, checkLength, toCall } from '../protocol/call.ts'
import { decodeData, encodeThrown } from '../protocol/data.ts'
import { changedKeyError, LoaderError } from '../protocol/errors.ts'
import { Flag, type Frame, Kind, type ReadFrame, type ResolveFrame } from '../protocol/frames.ts'
import { configure } from '../service/options.ts'
import type { ServiceOptions } from '../service/types.ts'
import { getOrInsert } from '../system/maps.ts'
import { type Lane, type Lanes, lanesOf } from './lanes.ts'

export type Question = ResolveFrame | ReadFrame
export type Reply = (frame: Frame, body?: Uint8Array) => void

/** Answers each frame from that frame alone. */
export function createAnswerer(options: ServiceOptions, budget: number) {
  const { base: root, timeout } = configure(options).settings
  const { loaders = [], conditions = [] } = options
  const chains = new Map<string, Lanes>()

  const chainFor = (isNode: boolean, finish: boolean): Lanes =>
    getOrInsert(chains, `${isNode} ${finish}`, () => {
      const configuration = configure({
        ...options,
        root,
        loaders: finish ? ['loadline:typescript', ...loaders] : loaders,
        conditions: isNode ? [...nodeConditions(), ...conditions] : conditions,
      })
      Object.assign(configuration.settings, { isServed: true, isWarm: false })
      return lanesOf(configuration, budget)
    })

  /** Replies once, with a result or a failure. */
  async function answer(frame: Question, finish: boolean, notBefore: number, reply: Reply): Promise<void> {
    try {
      const { referrer, specifier, kind, attributes, platform, data, scope } = askOf(frame).call
      // Made anew, so that it is checked and has no route. The `node` platform would lift the confinement.
      const request = { referrer, specifier, kind, attributes, data: decodeData(data), platform: 'sandbox' } as const
      const call = toCall(request, undefined, scope && narrowed(scope, root))
      await chainFor(platform === 'node', finish).use(call, (lane) => answerIn(lane, frame, call, notBefore, reply))
    } catch (thrown) {
      const error =
        thrown instanceof LoaderError ? thrown : new LoaderError(String(thrown), { code: 'ERR_LOADER_FAILED' })
      reply([Kind.Failure, frame[1], encodeThrown(error), ''])
    }
  }

  return {
    timeout,
    answer,
    /** Starts the chain that most clients need. */
    warm: () => chainFor(false, true).warm(),
    close: () => Promise.all(Array.from(chains.values(), (lanes) => lanes.close())),
  }
}

/** A client's scope can only confine it further. A root that is not inside the server's means nothing here. */
function narrowed(scope: string, serverRoot: string): string {
  checkLength('scope', scope)
  const { id, name, root } = JSON.parse(scope)
  const real = typeof root === 'string' ? realPath(resolve(serverRoot, root)) : undefined
  // Secrets are judged from a root down, so a folder whose files are secret must not become one.
  const isInside =
    real !== undefined && contains(serverRoot, real) && !isSecret(join(real, 'data').slice(serverRoot.length))
  return JSON.stringify({
    id: String(id),
    name: name === undefined ? name : String(name),
    root: isInside ? real : undefined,
  })
}

/** A body too is asked for through the whole chain, so that no client reads what only another could resolve. */
async function answerIn(lane: Lane, question: Question, call: Call, notBefore: number, reply: Reply): Promise<void> {
  const { id, flags: wanted, known } = askOf(question)
  const [frame, body] = await lane.ask(call, known ? Flag.WithBody : 0, notBefore)
  const [, , flags, key, type, data, , , bodyBasis] = frame
  // A server does not name its loaders, and of its disk it tells only the names of side files.
  const send = (sentFlags: number, sentData: typeof data, sideFiles = '', sentBody?: Uint8Array): void =>
    reply([Kind.Result, id, sentFlags, key, type, sentData, 'remote', '', sideFiles, 0], sentBody)
  if (!known) return send(flags & Flag.HasBody, data)
  if (key !== known.key || type !== known.type || !body) throw changedKeyError(call, known.key)
  if (wanted & Flag.Layers) return send(Flag.Layers, (await lane.ask(call, Flag.Layers, notBefore, known))[0][5])
  const names = sideFilesIn(bodyBasis).map((name) => fact(name))
  send(Flag.HasBody, null, names.join(''), body)
}
