// The entry of a pool's thread. It loads the program once, and gives each call a fork of that.
import { decodeData, encodeThrown } from '../../../protocol/data.ts'
import { createLoaderService } from '../../../service/service.ts'
import type { LoaderService } from '../../../service/types.ts'
import { closedError } from '../errors.ts'
import type { Program } from '../program.ts'
import { openSandbox } from '../sandbox.ts'
import { pack } from '../values.ts'
import type { PoolCall, TaskResult } from './messages.ts'
import { pinned } from './pins.ts'
import { owner, remoteOptions } from './remote.ts'

const callIsOver = closedError('sandbox')

async function load(): Promise<Program> {
  const sent = await owner.setup()
  if ('failure' in sent) throw decodeData(sent.failure)
  const { plan, shared, pins = new Map() } = sent.setup
  const own = createLoaderService({ shared })
  let scopes = 0
  // The others are those of forks.
  const service: LoaderService = {
    ...own,
    scope: (given) => (scopes++ ? own.scope(given) : pinned(own.scope(given), pins)),
  }
  const options = { ...remoteOptions(sent.setup), service }
  try {
    const { program } = await openSandbox({ ...plan, options }, 'forks')
    if (!sent.setup.pins) await owner.pin(pins)
    pins.clear()
    return program
  } catch (error) {
    await own.close()
    throw error
  }
}

async function callFork(origin: Program, { name, args, timeLimit, cancelled }: PoolCall): Promise<unknown> {
  const fork = origin.fork()
  const end = (): void => fork.loop.end(callIsOver)
  // A guest that computes polls the word itself.
  if (cancelled) void Promise.resolve(Atomics.waitAsync(cancelled, 0, 0).value).then(end)
  try {
    return await fork.call(name, args, { timeLimit, cancelled }, true)
  } finally {
    end()
    if (cancelled) Atomics.notify(cancelled, 0)
  }
}

let loading: Promise<Program> | undefined = load()

async function runTask(call: PoolCall | undefined): Promise<TaskResult> {
  try {
    loading ??= load()
    const origin = await loading.catch((error) => {
      loading = undefined
      throw error
    })
    const isWanted = call && !call.cancelled?.[0]
    return { json: JSON.stringify(pack(isWanted ? await callFork(origin, call) : undefined, 'result')) }
  } catch (error) {
    return { failure: encodeThrown(error) }
  }
}

/** piscina gives a new thread no call until this has settled, so others can take those that come meanwhile. */
export default Promise.allSettled([loading]).then(() => runTask)
