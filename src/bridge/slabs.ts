import { markAsUntransferable } from 'node:worker_threads'
import { padded } from './ring.ts'

const slabSize = 256 * 1024
const pageSize = 4096
let slab = new ArrayBuffer(0)
let slabBytes = new Uint8Array(slab)
let slabUsed = 0

/** Small bodies share slabs, like Node's own buffers: an ArrayBuffer each would double the cost of a request. */
export function allocateBody(size: number): Uint8Array {
  if (size === 0 || size > slabSize / 8) return new Uint8Array(newUntransferable(size))
  if (slabUsed + size > slab.byteLength) {
    slab = newUntransferable(slabSize)
    slabBytes = new Uint8Array(slab)
    slabUsed = 0
  }
  const body = new Uint8Array(slab, slabUsed, size)
  slabUsed += padded(size)
  return body
}

/** Takes the page fault for the next body now, while this thread has nothing to do but wait for it. */
export function prepareForBody(): void {
  if (slabUsed + pageSize < slabBytes.length) slabBytes[slabUsed + pageSize] = 0
}

/** A caller who transferred one body's buffer would empty bodies in the module map. */
function newUntransferable(size: number): ArrayBuffer {
  const buffer = new ArrayBuffer(size)
  markAsUntransferable(buffer)
  return buffer
}
