import { workerData } from 'node:worker_threads'
import { Bus, Doorbell } from '../../.build/internals.js'

const ends = workerData.ends.map((end) => new Bus(end))
const bell = new Doorbell(workerData.bell)
const isReady = () => ends.some((bus) => bus.isReady())
for (;;) {
  // With no timeout, a lost wake-up fails the test.
  bell.wait(isReady, Number.POSITIVE_INFINITY)
  for (const bus of ends) bus.pump((frame, body) => bus.send(frame, body))
}
