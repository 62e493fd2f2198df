import type { MessagePort } from 'node:worker_threads'
import type { Endpoint } from 'comlink'
import type { ThreadControl } from '../../protocol/plan.ts'

/** Serves control calls, and keeps the thread alive, which waiting on a doorbell does not. */
export function serveControl(port: MessagePort, control: ThreadControl, openLobby: (name: string) => void): void {
  port.on('message', (message: MessagePort | string | null) => {
    // `null` is the host checking that this thread lives. comlink is loaded only once a call is coming.
    if (typeof message === 'string') openLobby(message)
    else if (message) (require('comlink') as typeof import('comlink')).expose(control, message as unknown as Endpoint)
  })
}
