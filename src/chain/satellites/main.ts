// The entry of a satellite: run as a child process, started as a thread, or called by piscina.
import { isMainThread, type MessagePort, Worker, workerData } from 'node:worker_threads'
import { Kind } from '../../protocol/frames.ts'
import { Status } from '../../protocol/status.ts'
import type { Send } from '../links/link-client.ts'
import { LinkServer } from '../links/link-server.ts'
import { Activity } from '../realm/activity.ts'
import { reportDeath } from '../realm/last-words.ts'
import { writeOutputDirectly } from '../realm/stdio.ts'
import { Segment } from '../segment.ts'
import { compact, type Envelope, type SatellitePlan, Wire } from './wire.ts'

/** Runs on a thread of its own, so that it works while a loader loops. The owner never writes to this pipe. */
const watchdog = `new (require('node:net').Socket)({ fd: 4 }).on('error', () => {}).resume()
  .on('close', () => process.kill(process.pid, 'SIGKILL'))`

/** Returns the listener for the owner's messages. */
function serve(post: (envelope: Envelope) => void): (message: unknown) => void {
  const [toChild, toParent, toHost] = [Wire.Child, Wire.Parent, Wire.Host].map((wire): Send => {
    return (frame, body) => post([wire, frame, compact(body)])
  }) as [Send, Send, Send]
  let segment: Segment | undefined

  function start({ loaders, settings }: SatellitePlan): Segment {
    const activity = new Activity(loaders, new SharedArrayBuffer(Status.Length * Int32Array.BYTES_PER_ELEMENT))
    const started = new Segment({ settings, activity, toHost, toParent, die: reportDeath(activity, toHost) })
    writeOutputDirectly()
    started.fromParent([Kind.Ready], undefined)
    void started.start(loaders, (chain) => {
      toChild([Kind.Ready])
      return new LinkServer(chain, toChild, started.parent)
    })
    return started
  }

  return (message) => {
    if (!segment) {
      segment = start(message as SatellitePlan)
      return
    }
    const [wire, frame, body] = message as Envelope
    if (wire === Wire.Child) segment.fromChild(frame)
    else if (wire === Wire.Parent) segment.fromParent(frame, body)
    else if (frame[0] === Kind.Close) void segment.close().then(() => toHost([Kind.Close]))
    else segment.fromHost(frame)
  }
}

/** One instance of a pool is one task, which lasts until the thread ends. */
export default function servePort(port: MessagePort): Promise<never> {
  port.on(
    'message',
    serve((envelope) => port.postMessage(envelope)),
  )
  return new Promise(() => {})
}

if (isMainThread) {
  new Worker(watchdog, { eval: true, execArgv: [] })
  // Kept from loaders and their libraries, to whom this is an ordinary process.
  const send = (process.send as (message: unknown, done: () => void) => boolean).bind(process)
  process.send = undefined
  process.on(
    'message',
    serve((envelope) => send(envelope, () => {})),
  )
} else if (workerData?.satellitePort) void servePort(workerData.satellitePort)
