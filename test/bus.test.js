import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Worker } from 'node:worker_threads'
import fc from 'fast-check'
import { Bus, Doorbell, newBellMemory, newBusMemory, recycleBusMemory } from '../.build/internals.js'

const seed = 20270102
const capacities = [64, 192, 4096, 65_536]

/** A bus's capacity, and messages with sizes around it and far above it. */
const traffic = fc.nat(capacities.length - 1).chain((which) => {
  const capacity = capacities[which]
  const around = fc.integer({ min: Math.max(0, capacity - 80), max: capacity + 80 })
  const size = fc.oneof(fc.nat(40), around, fc.nat(Math.min(300_000, 60 * capacity)))
  const message = fc.record({ textSize: size, bodySize: size, form: fc.constantFrom('none', 'bytes', 'text') })
  return fc.tuple(fc.constant(which), fc.array(message, { maxLength: 8 }))
})

function build({ textSize, bodySize, form }, id) {
  const frame = [id, `${id}é`.repeat(textSize >> 2)]
  if (form === 'none') return { frame, sent: undefined, body: undefined }
  if (form === 'text') {
    const sent = `${id}€`.repeat(bodySize >> 2)
    return { frame, sent, body: new TextEncoder().encode(sent) }
  }
  // An odd offset, as a view into a larger buffer has.
  const sent = new Uint8Array(bodySize + 3).map((_, i) => i * 31 + id).subarray(3)
  return { frame, sent, body: sent.slice() }
}

/** Sends everything at once, and checks that `from` gives it back whole and in order. */
function check(shapes, to, from, turn) {
  const messages = shapes.map(build)
  for (const { frame, sent } of messages) to.send(frame, sent)
  const received = []
  for (const end = Date.now() + 20_000; received.length < messages.length; ) {
    assert.ok(Date.now() < end, 'the bus stalled')
    turn()
    from.pump((frame, body) => received.push({ frame, body }))
  }
  assert.deepEqual(
    received,
    messages.map(({ frame, body }) => ({ frame, body })),
  )
}

test('memory that is used again carries nothing over, whatever was left in it', () => {
  const used = capacities.map(newBusMemory)
  const property = fc.property(traffic, ([which, shapes]) => {
    new Uint8Array(used[which]).fill(1)
    recycleBusMemory(used[which])
    const memory = newBusMemory(capacities[which])
    assert.equal(memory, used[which])
    const [near, far] = [0, 1].map(
      (side) => new Bus({ memory, side, bell: newBellMemory(), peerBell: newBellMemory() }),
    )
    check(shapes, near, far, () => near.flush())
    check(shapes, far, near, () => far.flush())
    assert.deepEqual([near.isReady(), far.isReady()], [false, false])
  })
  fc.assert(property, { seed, numRuns: 40 })
})

test('messages of any size arrive whole and in order, on one thread', () => {
  const pairs = capacities.map((capacity) => {
    const memory = newBusMemory(capacity)
    return [0, 1].map((side) => new Bus({ memory, side, bell: newBellMemory(), peerBell: newBellMemory() }))
  })
  const property = fc.property(traffic, ([which, shapes]) => {
    const [to, from] = pairs[which]
    check(shapes, to, from, () => to.flush())
  })
  fc.assert(property, { seed, numRuns: 150 })
})

test('messages of any size come back from another thread, with both directions full', (t) => {
  const [ours, theirs] = [newBellMemory(), newBellMemory()]
  const memories = capacities.map(newBusMemory)
  const ends = memories.map((memory) => ({ memory, side: 1, bell: theirs, peerBell: ours }))
  const worker = new Worker(new URL('./support/echo-thread.js', import.meta.url), {
    workerData: { ends, bell: theirs },
  })
  t.after(() => worker.terminate())
  const buses = memories.map((memory) => new Bus({ memory, side: 0, bell: ours, peerBell: theirs }))
  const bell = new Doorbell(ours)
  const property = fc.property(traffic, ([which, shapes]) => {
    const bus = buses[which]
    check(shapes, bus, bus, () => bell.wait(() => bus.isReady(), 20_001))
  })
  fc.assert(property, { seed, numRuns: 100, endOnFailure: true })
})
