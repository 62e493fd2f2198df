// The side of a pool that its threads call: host functions run here, on the thread that supplied them.
import { encodeThrown } from '../../../protocol/data.ts'
import { checkFolder } from '../../../service/options.ts'
import type { LoaderService } from '../../../service/types.ts'
import { type HostFunction, packModule } from '../host-calls.ts'
import type { RunOptions } from '../options.ts'
import type { Plan } from '../plan.ts'
import { unpack } from '../values.ts'
import { type Copy, copyOfThrown, copyOfValue, type Greeting, type Owner, type Pins, type Reply } from './messages.ts'

const { once } = process.getBuiltinModule('node:events')

const abandoned = new FinalizationRegistry<(nothing: undefined) => void>((giveUp) => giveUp(undefined))

/** comlink keeps a call until it is answered, so one whose promise has become garbage is answered with nothing. */
function copyLater(promise: Promise<unknown>): Promise<Copy | undefined> {
  const copying = promise.then(copyOfValue).catch(copyOfThrown)
  return new Promise((resolve) => {
    abandoned.register(copying, resolve, copying)
    void copying.then(resolve).then(() => abandoned.unregister(copying))
  })
}

/** Gives the function that serves one thread. It throws at once for a module that cannot be copied. */
export function serveThreads(plan: Plan): (greeting: Greeting, service: LoaderService) => void {
  const { expose, transfer } = require('comlink') as typeof import('comlink')
  const { options } = plan
  const { name, args, env, memoryLimit, stackSize, blocking, modules, fetch } = options
  const functions: HostFunction[] = []
  const silent = (write: RunOptions['stdout']) => write && ((text: string) => void write(text))
  const outputs = { stdout: silent(options.stdout), stderr: silent(options.stderr) }
  const root = options.service && options.root && checkFolder('root', options.root)
  const plain = { name, args, env: { ...env }, memoryLimit, stackSize, blocking, root }
  const portable: RunOptions = { ...plain, modules, ...outputs }
  const packed = packModule('options', portable, functions)
  let pins: Pins | undefined

  return ({ port, replies, bell }, service) => {
    const fetches = new Map<number, AbortController>()

    function reply(message: Reply): undefined {
      replies.postMessage(message)
      Atomics.add(bell, 0, 1)
      Atomics.notify(bell, 0)
    }

    const owner: Owner = {
      setup() {
        try {
          const sent = { ...plan, options: {}, serviceOptions: {} }
          return { setup: { plan: sent, shared: service.share(), options: packed, hasFetch: !!fetch, pins } }
        } catch (error) {
          return { failure: encodeThrown(error) }
        }
      },
      pin(given) {
        pins ??= given
      },
      call(id, index, args) {
        try {
          const result = functions[index]?.(...(unpack(args) as unknown[]))
          if (typeof Object(result).then !== 'function') return reply({ id, copy: copyOfValue(result) })
          reply({ id, copy: undefined })
          return copyLater(Promise.resolve(result))
        } catch (thrown) {
          return reply({ id, copy: copyOfThrown(thrown) })
        }
      },
      async fetch(id, { url, ...init }) {
        const controller = new AbortController()
        fetches.set(id, controller)
        try {
          const { signal } = controller
          // The host's function need not heed the signal, and an open call keeps its guest alive.
          const aborted = once(signal, 'abort').then(() => undefined)
          const response = await Promise.race([fetch?.(new Request(url, { ...init, signal })), aborted])
          if (typeof response?.status !== 'number') throw new TypeError("the host's fetch gave no Response")
          const { status, statusText, headers, body } = response
          // The stream is read only as far as the guest can pay for it.
          return transfer({ status, statusText, headers: [...headers], body }, body ? [body as never] : [])
        } catch (thrown) {
          return copyOfThrown(thrown)
        } finally {
          fetches.delete(id)
        }
      },
      abortFetch: (id) => fetches.get(id)?.abort(),
    }
    expose(owner, port as never)
    port.on('close', () => {
      for (const controller of fetches.values()) controller.abort()
    })
    port.unref()
  }
}
