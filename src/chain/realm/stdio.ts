import { writeFully } from '../../system/output.ts'

/** A worker's own streams go through the host's event loop, so they are late while it blocks and lost at exit. */
export function writeOutputDirectly(): void {
  for (const [name, fd] of [
    ['stdout', 1],
    ['stderr', 2],
  ] as const) {
    let stream: NodeJS.WritableStream | undefined
    const get = (): NodeJS.WritableStream => {
      stream ??= directStream(fd)
      return stream
    }
    Object.defineProperty(process, name, { get, configurable: true, enumerable: true })
  }
}

function directStream(fd: number): NodeJS.WritableStream {
  const { Writable } = require('node:stream') as typeof import('node:stream')
  const write = (chunk: Uint8Array, _encoding: string, done: () => void): void => {
    writeFully(fd, chunk)
    done()
  }
  return Object.assign(new Writable({ write }), { fd })
}
