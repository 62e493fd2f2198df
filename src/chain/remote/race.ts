// A balancer cannot tell a frozen replica, whose connections the system still accepts, from a slow one. So a request
// that gets no sign of life is sent again while it stays open, and the first to be answered counts.
import type { ClientRequest, IncomingMessage } from 'node:http'
import { now } from '../../system/clock.ts'

/** A server that is at work says so every second. */
const usualPatience = 1500
const leastPatience = 25
/** How long a replica that was overtaken is taken to be frozen still. */
const suspicionMilliseconds = 10_000

/** Makes the function that runs one race. That fails as soon as any request does, before one has been answered. */
export function createRacer(): (send: () => ClientRequest) => Promise<IncomingMessage> {
  /** A graph takes many round trips, so once a replica is known to be frozen, none of them waits long for it. */
  let suspicion = { until: 0, patience: usualPatience }

  return (send) =>
    new Promise((resolve, reject) => {
      const running = new Set<ClientRequest>()
      let timer: NodeJS.Timeout | undefined

      function callOff(): void {
        clearTimeout(timer)
        for (const request of running) request.destroy()
      }

      function enter(patience: number): void {
        const [request, sentAt, isRepeat] = [send(), now(), running.size > 0]
        running.add(request)
        timer = setTimeout(enter, patience, Math.min(2 * patience, usualPatience))
        request.on('error', (error) => {
          callOff()
          reject(error)
        })
        request.on('response', (response) => {
          running.delete(request)
          callOff()
          const shorter = Math.min(usualPatience, leastPatience + 2 * (now() - sentAt))
          if (isRepeat) suspicion = { until: now() + suspicionMilliseconds, patience: shorter }
          resolve(response)
        })
      }

      enter(now() < suspicion.until ? suspicion.patience : usualPatience)
    })
}
