// Lets the services of other threads call host functions, which exist on the registering thread only.
import { BroadcastChannel, type MessagePort, receiveMessageOnPort, threadId } from 'node:worker_threads'
import { LoaderError, quote } from '../../protocol/errors.ts'
import type { ServiceOptions } from '../../service/types.ts'

type Host = NonNullable<ServiceOptions['host']>

export interface Relay {
  channel: string
  names: string[]
}

interface HostCall {
  name: string
  args: never[]
  replyTo: string
  done: Int32Array
}

type Reply = { value: unknown } | { error: unknown; code: unknown }

let channels = 0
const channelName = (): string => `loadline:${threadId}:${performance.now()}:${channels++}`

export function offerHost(host: Host = {}): Relay | undefined {
  const names = Object.keys(host)
  if (names.length === 0) return undefined
  const calls = new BroadcastChannel(channelName())
  calls.onmessage = async (event) => {
    const { name, args, replyTo, done } = (event as { data: HostCall }).data
    const replies = new BroadcastChannel(replyTo)
    try {
      replies.postMessage({ value: await host[name]?.(...args) } satisfies Reply)
    } catch (error) {
      // Cloning an error drops its code.
      replies.postMessage({ error, code: (error as LoaderError | null)?.code } satisfies Reply)
    }
    replies.close()
    Atomics.store(done, 0, 1)
    Atomics.notify(done, 0)
  }
  calls.unref()
  return { channel: calls.name, names }
}

/** The calls block, since the caller's own thread is usually blocked on its loaders and could await nothing. */
export function reachHost({ channel, names }: Relay, timeout = 30_000): Host {
  function call(name: string, args: never[]): unknown {
    const calls = new BroadcastChannel(channel)
    const replies = new BroadcastChannel(channelName())
    try {
      const done = new Int32Array(new SharedArrayBuffer(4))
      calls.postMessage({ name, args, replyTo: replies.name, done } satisfies HostCall)
      Atomics.wait(done, 0, 0, timeout)
      const reply = receiveMessageOnPort(replies as unknown as MessagePort)?.message as Reply | undefined
      if (!reply) {
        const message = `The host function ${quote(name)} gave no answer in ${timeout} ms. Its thread may be blocked`
        throw new LoaderError(message, { code: 'ERR_LOADER_TIMEOUT' })
      }
      if ('value' in reply) return reply.value
      throw reply.code === undefined ? reply.error : Object.assign(reply.error as Error, { code: reply.code })
    } finally {
      calls.close()
      replies.close()
    }
  }
  return Object.fromEntries(names.map((name) => [name, (...args: never[]) => call(name, args)]))
}
