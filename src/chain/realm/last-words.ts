import { encodeData, encodeThrown } from '../../protocol/data.ts'
import { type DiedFrame, Kind } from '../../protocol/frames.ts'
import type { Activity } from './activity.ts'

/**
 * Tells the host why this thread or process dies, in a frame, because no event reaches a host that is blocked.
 * Returns a function that ends the thread with a reason.
 */
export function reportDeath(
  activity: Activity,
  send: (lastWords: DiedFrame) => void,
): (how: string, cause: unknown) => never {
  // Kept from before any loader can replace it.
  const exit = process.exit.bind(process)
  let reason: { how: string; cause: unknown } | undefined

  const die = (how: string, cause: unknown): never => {
    reason ??= { how, cause }
    return exit(1)
  }
  process.on('uncaughtException', (cause, origin) => {
    // A loader with a handler of its own has chosen to live.
    if (process.listenerCount('uncaughtException') > 1) return
    die(origin === 'unhandledRejection' ? 'left a rejection unhandled' : 'threw outside a request', cause)
  })
  process.on('exit', (code) => {
    const how = reason?.how ?? `called process.exit(${code})`
    const cause = reason ? encodeThrown(reason.cause) : null
    send([Kind.Died, activity.loader, how, cause, encodeData(activity.suspects(reason !== undefined))])
  })
  return die
}
