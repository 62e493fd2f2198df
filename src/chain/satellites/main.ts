// The entry of a satellite: run as a child process, or started as a thread.
import { isMainThread, type MessagePort, Worker, workerData } from 'node:worker_threads'
import { Kind, type Send } from '../../protocol/frames.ts'
import { newWords, Status } from '../../protocol/plan.ts'
import { Activity } from '../activity.ts'
import { Inbox, join, LinkClient, LinkServer, lookingAfresh } from '../link.ts'
import { reportDeath, writeOutputDirectly } from '../process.ts'
import { Realm } from '../realm.ts'
import { compact, controlEndpoint, type Envelope, type SatellitePlan, Wire } from './satellite.ts'

/** Runs on a thread of its own, so that it works while a loader loops. The owner never writes to this pipe. */
const watchdog = `new (require('node:net').Socket)({ fd: 4 }).on('error', () => {}).resume()
  .on('close', () => process.kill(process.pid, 'SIGKILL'))`

/** The owner's first message is the plan. */
function serve(messages: MessagePort | NodeJS.Process, post: (envelope: Envelope) => void): void {
  messages.once('message', (plan: SatellitePlan) => messages.on('message', start(plan, post)))
}

function start({ loaders, settings }: SatellitePlan, post: (envelope: Envelope) => void): (envelope: Envelope) => void {
  const sender =
    (wire: Wire): Send =>
    (frame, body) =>
      post([wire, frame, compact(body)])
  const [toChild, toHost] = [sender(Wire.Child), sender(Wire.Host)]
  const activity = new Activity(loaders, newWords(Status.Length))
  const die = reportDeath(activity, toHost)
  const realm = new Realm({ settings, activity, toHost, die, place: () => die('cannot be placed twice', undefined) })
  const parent = new LinkClient(realm.bodies, sender(Wire.Parent))
  const inbox = new Inbox()
  let control: ReturnType<typeof controlEndpoint> | undefined
  writeOutputDirectly()
  void realm.startAll(loaders).then((hops) => {
    toChild([Kind.Ready, activity.status[Status.HasCloseHook] as number])
    const chain = lookingAfresh(join(hops, parent.resolve), realm.context.disk)
    inbox.open(new LinkServer(chain, realm.bodies, toChild, parent))
  })

  return ([wire, frame, body]) => {
    if (wire === Wire.Child) inbox.receive(frame)
    else if (wire === Wire.Parent) parent.receive(frame, body)
    else if (wire === Wire.Host) realm.receive(frame)
    else {
      if (!control) {
        control = controlEndpoint(post)
        ;(require('comlink') as typeof import('comlink')).expose(realm, control)
      }
      control.receive(frame)
    }
  }
}

if (isMainThread) {
  new Worker(watchdog, { eval: true, execArgv: [] })
  // Kept from loaders and their libraries, to whom this is an ordinary process.
  const send = (process.send as (message: unknown, done: () => void) => boolean).bind(process)
  process.send = undefined
  serve(process, (envelope) => send(envelope, () => {}))
} else serve(workerData.satellitePort, (envelope) => workerData.satellitePort.postMessage(envelope))
