// Starts loaders outside the realm that they stand in, in one of three ways.
import { fileURLToPath } from 'node:url'
import { MessageChannel, receiveMessageOnPort, Worker } from 'node:worker_threads'
import { errorFromText } from '../../protocol/data.ts'
import { LoaderError } from '../../protocol/errors.ts'
import type { DiedFrame } from '../../protocol/frames.ts'
import { type Placement, type Remote, Status } from '../../protocol/plan.ts'
import type { Hop } from '../link.ts'
import type { Realm } from '../realm.ts'
import { startPool } from './pool.ts'
import { type Channel, type ChannelEvents, Satellite, type SatelliteSetup } from './satellite.ts'

type Local = Exclude<Placement, Remote>

/** The hop that stands for the loaders. If they die while they start, that ends the chain only if they are vital. */
export function place(owner: Realm, placement: Local, index: number, isVital: boolean): Promise<Hop> {
  return new Promise((resolve, reject) => {
    let endsChain = isVital
    const onDeath = (lastWords: DiedFrame): void => (endsChain ? owner.toHost(lastWords) : reject(failure(lastWords)))
    const launch = placement.kind === 'process' ? inProcess : onThread
    start(placement, { index, owner, onDeath, launch, loaders: placement.loaders }).then((hop) => {
      endsChain = true
      resolve(hop)
    }, reject)
  })
}

function failure([, loader, how, encodedCause]: DiedFrame): LoaderError {
  const cause = errorFromText(encodedCause)
  return new LoaderError(encodedCause ? `it ${how}: ${cause}` : `it ${how}`, {
    code: 'ERR_LOADER_CRASHED',
    loader,
    cause,
  })
}

async function start(placement: Local, setup: SatelliteSetup): Promise<Hop> {
  if (placement.kind === 'pool') return startPool(setup, placement.min, placement.max)
  if (placement.kind === 'process') setup.owner.activity.status[Status.HasProcess] = 1
  const satellite = new Satellite(setup)
  await satellite.ready
  return satellite.resolve
}

const entry = fileURLToPath(new URL('./satellite.cjs', import.meta.url))

function inProcess(events: ChannelEvents, heapMegabytes: number): Channel {
  const { fork } = require('node:child_process') as typeof import('node:child_process')
  const child = fork(entry, {
    execArgv: [`--max-old-space-size=${heapMegabytes}`],
    serialization: 'advanced',
    // The last pipe closes when this thread or process ends in any way, and the child's watchdog sees that.
    stdio: ['ignore', 1, 2, 'ipc', 'pipe'],
  })
  const ended = new Promise<void>((resolve) => {
    const end = (how: string, cause?: unknown): void => {
      events.ended(how, cause)
      resolve()
    }
    child.on('error', (error) => end('lost its process', error))
    // Its last words may still be in the channel when it exits.
    child.on('exit', (code, signal) => setImmediate(end, signal ? `was ended by ${signal}` : `exited with ${code}`))
  })
  child.on('message', events.receive)
  return {
    // A message to a child that has died goes nowhere, and `exit` tells why.
    post: (message) => child.send(message, () => {}),
    end() {
      child.kill('SIGKILL')
      return ended
    },
  }
}

/** The frames have a port of their own, since `parentPort` is a loader's to use. */
function onThread(events: ChannelEvents, heapMegabytes: number): Channel {
  const { port1, port2: satellitePort } = new MessageChannel()
  const worker = new Worker(entry, {
    workerData: { satellitePort },
    transferList: [satellitePort],
    resourceLimits: { maxOldGenerationSizeMb: heapMegabytes },
    stdout: true,
    stderr: true,
  })
  port1.on('message', events.receive)
  const end = (cause?: NodeJS.ErrnoException): void => {
    for (let last = receiveMessageOnPort(port1); last; last = receiveMessageOnPort(port1)) {
      events.receive(last.message)
    }
    port1.close()
    events.ended(cause?.code === 'ERR_WORKER_OUT_OF_MEMORY' ? 'ran out of memory' : 'lost its thread', cause)
  }
  worker.on('error', end).on('exit', () => end())
  return { post: (message) => port1.postMessage(message), end: async () => void (await worker.terminate()) }
}
