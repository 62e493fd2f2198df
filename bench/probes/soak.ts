// node --expose-gc soak.js <requests> <services>. It throws on a wrong answer, and prints its figures as JSON.
import assert from 'node:assert/strict'
import { setTimeout as delay } from 'node:timers/promises'
import { createLoaderService, type LoaderError, type LoaderService } from 'loadline'
import { fixture, repository } from '../harness/paths.ts'

export interface SoakFigures {
  faults: number
  restarts: number
  /** Bytes that each answer holds on the engine's thread, in the first and the second half of the run. */
  bytesPerAnswer: [number, number]
  /** Megabytes of growth over the second half of a run of failures, which the map does not keep. */
  failureGrowth: number
  /** Megabytes, and handles that keep the process alive, left by the second half of the services. */
  serviceGrowth: number
  handles: number
}

const [requests = 0, services = 0] = process.argv.slice(2).map(Number)
const codes = {
  exit: 'ERR_LOADER_CRASHED',
  timer: 'ERR_LOADER_CRASHED',
  loop: 'ERR_LOADER_TIMEOUT',
  never: 'ERR_LOADER_TIMEOUT',
  late: 'ERR_LOADER_TIMEOUT',
}
const faultEvery = 5000
const use = fixture('soak-loader.js')
const loaders = [0, 1].map((place) => ({ use, options: { place, isLast: place === 1 } }))
const start = (): LoaderService => createLoaderService({ root: repository, loaders })

let seed = 1
function random(below: number): number {
  seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0
  return Math.floor((seed / 2 ** 32) * below)
}

let serial = 0
let faults = 0

/** One request, blocking or not, checked against what its specifier orders. */
async function ask(service: LoaderService, ordinary: string): Promise<void> {
  const fault = random(faultEvery) === 0 ? Object.entries(codes)[random(5)] : undefined
  const specifier = fault ? `${++serial} ${fault[0]} ${random(2)}` : `${++serial} ${ordinary}`
  const options = fault?.[1] === 'ERR_LOADER_TIMEOUT' ? { timeout: 50 } : {}
  let outcome: string
  try {
    const request = { referrer: 'soak', specifier }
    const { key, body } =
      random(4) === 0 ? service.resolveSync(request, options) : await service.resolve(request, options)
    outcome = `${key} = ${Buffer.from(body ?? [])}`
  } catch (error) {
    const { code, message } = error as LoaderError
    outcome = code === 'ERR_LOADER_FAILED' ? message : code
  }
  if (fault) faults++
  assert.equal(outcome, fault?.[1] ?? (ordinary === 'refuse' ? specifier : `${specifier} = ${specifier}`))
}

async function askMany(service: LoaderService, count: number, ordinary: string): Promise<void> {
  const end = serial + count
  const lane = async (): Promise<void> => {
    while (serial < end) await ask(service, ordinary)
  }
  await Promise.all(Array.from({ length: 16 }, lane))
}

async function settledMemory(): Promise<NodeJS.MemoryUsage> {
  for (let round = 0; round < 3; round++) {
    await delay(100)
    gc?.()
  }
  return process.memoryUsage()
}

/** How much `measure` grows over each half of some work. */
async function growth(half: () => Promise<void>, measure: (usage: NodeJS.MemoryUsage) => number) {
  const before = measure(await settledMemory())
  await half()
  const between = measure(await settledMemory())
  await half()
  return [between - before, measure(await settledMemory()) - between] as const
}

const heap = ({ heapUsed, arrayBuffers }: NodeJS.MemoryUsage): number => heapUsed + arrayBuffers
const megabytes = ({ rss }: NodeJS.MemoryUsage): number => rss / 2 ** 20

/** The allocator keeps and returns tens of megabytes as threads come and go, so only the low marks tell of a leak. */
async function lowMarkOverServices(): Promise<number> {
  let lowest = Number.POSITIVE_INFINITY
  for (let count = 1; count <= services / 2; count++) {
    const service = start()
    service.resolveSync({ specifier: 'x' })
    await service.close()
    if (count % 5 === 0 && count > services / 4) lowest = Math.min(lowest, megabytes(await settledMemory()))
  }
  return lowest
}

const firstLowMark = await lowMarkOverServices()
const serviceGrowth = (await lowMarkOverServices()) - firstLowMark
const handles = process.getActiveResourcesInfo().filter((kind) => /Port|Timeout|Worker/.test(kind)).length

const service = start()
const [, failureGrowth] = await growth(() => askMany(service, requests / 10, 'refuse'), megabytes)
const [first, second] = await growth(() => askMany(service, requests / 2, 'answer'), heap)
const bytesPerAnswer: [number, number] = [first / (requests / 2), second / (requests / 2)]
const { restarts } = service.statistics()
await service.close()
console.log(
  JSON.stringify({ faults, restarts, bytesPerAnswer, failureGrowth, serviceGrowth, handles } satisfies SoakFigures),
)
