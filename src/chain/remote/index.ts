import { callOf } from '../../protocol/call.ts'
import { encodeThrown } from '../../protocol/data.ts'
import { describeRequest, LoaderError, quote } from '../../protocol/errors.ts'
import { Kind } from '../../protocol/frames.ts'
import type { Remote } from '../../protocol/plan.ts'
import type { Hop } from '../links/link.ts'
import { LinkClient } from '../links/link-client.ts'
import type { Activity } from '../realm/activity.ts'
import { Transport } from './transport.ts'

/** The hop that stands for a chain that `loadline serve` runs. It ends the local chain, so it asks no parent. */
export function connect(remote: Remote, index: number, activity: Activity): Hop {
  const transport = new Transport(remote)
  const client: LinkClient = new LinkClient(
    (frame) => {
      // These could reach only one replica. Each looks at the files for itself.
      if (frame[0] !== Kind.Resolve && frame[0] !== Kind.Read) return
      const task = activity.begin(index, frame[7], frame[0] === Kind.Read)
      transport.ask({
        frame,
        answer(reply, body) {
          if (reply[0] !== Kind.SideFiles) activity.end(task)
          client.receive(reply, body)
        },
        fail({ code, problem, cause }) {
          const message = `The server ${quote(remote.url)} ${problem} (asked for ${describeRequest(callOf(frame))})`
          const error = new LoaderError(message, { code, cause, loader: remote.url })
          this.answer([Kind.Failure, frame[1], encodeThrown(error)], undefined)
        },
      })
    },
    // Replies come through the event loop, so the thread must not count them among those that it may block for.
    { awaitedCalls: 0 },
  )
  return {
    resolve: (call) => client.resolve(call),
    invalidate(keys, filesChanged) {
      if (filesChanged) transport.noteChange()
      client.invalidate(keys, filesChanged)
    },
  }
}
