// Carries a service's options to another thread. Host functions stay on their own, and are called from the other.
import { BroadcastChannel, type MessagePort, receiveMessageOnPort } from 'node:worker_threads'
import { LoaderError, quote } from '../protocol/errors.ts'
import { newWords } from '../protocol/plan.ts'
import type { ServiceOptions } from '../service/types.ts'
import { newChannelName, openChannel } from './channels.ts'

/** A service's options in a form that can cross to another thread. */
export interface PortableOptions {
  options: ServiceOptions
  relay: HostRelay | undefined
}

export function toPortable({ host, ...options }: ServiceOptions): PortableOptions {
  return { options: { ...options, loaders: options.loaders?.map(withoutUrls) }, relay: offerHost(host) }
}

/** A URL cannot be cloned. A loader's own options are left alone. */
function withoutUrls<Value>(value: Value): Value {
  if (value instanceof URL) return value.href as Value
  if (Array.isArray(value)) return value.map(withoutUrls) as Value
  if (typeof value !== 'object' || value === null) return value
  const fields = Object.entries(value).map(([name, field]) => [name, name === 'options' ? field : withoutUrls(field)])
  return Object.fromEntries(fields)
}

export function fromPortable({ options, relay }: PortableOptions): ServiceOptions {
  return { ...options, host: relay && reachHost(relay, options.timeout) }
}

type Host = NonNullable<ServiceOptions['host']>

interface HostRelay {
  channel: string
  names: string[]
  /** One word, set once the functions are no longer offered. */
  withdrawn: Int32Array
}

interface HostCall {
  name: string
  args: never[]
  replyTo: string
  done: Int32Array
}

type Reply = { value: unknown } | { error: unknown; code: unknown }

const offers = new Map<string, BroadcastChannel>()

function offerHost(host: Host = {}): HostRelay | undefined {
  const names = Object.keys(host)
  if (names.length === 0) return undefined
  const calls = openChannel(newChannelName())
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
  offers.set(calls.name, calls)
  return { channel: calls.name, names, withdrawn: newWords(1) }
}

export function withdrawHost({ channel, withdrawn }: HostRelay): void {
  Atomics.store(withdrawn, 0, 1)
  offers.get(channel)?.close()
  offers.delete(channel)
}

/** The calls block, since the caller's own thread is usually blocked on its loaders and could await nothing. */
function reachHost({ channel, names, withdrawn }: HostRelay, timeout = 30_000): Host {
  function call(name: string, args: never[]): unknown {
    if (Atomics.load(withdrawn, 0) === 1) {
      throw new LoaderError(`The host function ${quote(name)} belongs to a closed service`, {
        code: 'ERR_SERVICE_CLOSED',
      })
    }
    const calls = new BroadcastChannel(channel)
    const replies = new BroadcastChannel(newChannelName())
    try {
      const done = newWords(1)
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
