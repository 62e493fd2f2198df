// Keeps the store under its cap without ever listing all of it. Entries are spread over shards, and each shard has a
// tally: a file with one byte for each block in use. Processes add to it by appending, which needs no lock, and the
// store's size is the sum of the tallies' lengths. A tally can run high, and is corrected before anything is evicted.
import { sep } from 'node:path'

const { appendFileSync, mkdirSync, readdirSync, rmSync, statSync, truncateSync } = process.getBuiltinModule('node:fs')

interface Entry {
  readonly path: string
  readonly shard: number
  readonly blocks: number
  readonly usedAt: number
}

const blockSize = 4096
const shardCount = 64
/** Eviction takes the oldest among at least this many entries, or among all if there are fewer. */
const sampleSize = 1000
const entryName = /^[0-9a-f]{16,64}$/

const blocksOf = (bytes: number): number => Math.ceil(bytes / blockSize)
const shardOf = (id: string): number => Number.parseInt(id.slice(0, 2), 16) % shardCount
const sizeOf = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.size

export const entryPath = (folder: string, id: string): string => `${folder}${sep}${shardOf(id)}${sep}${id}`

export function quotaOf(store: string, mostBytes: number) {
  const cap = Math.floor(mostBytes / blockSize)
  const folderOf = (shard: number): string => `${store}${sep}${shard}`
  const tallyOf = (shard: number): string => `${folderOf(shard)}${sep}tally`
  /** Blocks that may be written before the tallies are read again. */
  let allowance = 0
  let nextShard = Math.floor(Math.random() * shardCount)

  /** Makes room for an entry and counts it. This comes before the write, so the cap holds whenever the process ends. */
  function reserve(id: string, bytes: number): boolean {
    const blocks = blocksOf(bytes)
    if (blocks > cap) return false
    if (blocks > allowance && !makeRoom(blocks)) return false
    allowance -= blocks
    const shard = shardOf(id)
    if (sizeOf(tallyOf(shard)) === undefined) {
      mkdirSync(folderOf(shard), { recursive: true, mode: 0o700 })
      recount(shard)
    }
    appendFileSync(tallyOf(shard), new Uint8Array(blocks), { mode: 0o600 })
    return true
  }

  function makeRoom(blocks: number): boolean {
    // The rounds are bounded, since other processes may fill the room as fast as this one makes it.
    for (let round = 0; round < 16 * shardCount; round++) {
      const spare = cap - used() - blocks
      if (spare >= 0) {
        // Most of the spare room is left to the other writers.
        allowance = blocks + Math.floor(spare / 32)
        return true
      }
      evict(blocks)
    }
    return false
  }

  function used(): number {
    let blocks = 0
    for (let shard = 0; shard < shardCount; shard++) {
      blocks += sizeOf(tallyOf(shard)) ?? total(recount(shard))
    }
    return blocks
  }

  function evict(wanted: number): void {
    let sample: Entry[] = []
    for (let seen = 0; seen < shardCount && sample.length < sampleSize; seen++) {
      sample = sample.concat(recount(nextShard))
      nextShard = (nextShard + 1) % shardCount
    }
    const excess = used() + wanted - cap
    if (excess <= 0) return
    // Enough to pay for the listing, and not so much that recent entries go while other shards hold old ones.
    let goal = Math.min(Math.max(excess, total(sample) / 8), total(sample) / 2)
    const thinned = new Set<number>()
    for (const { path, shard, blocks } of sample.sort((a, b) => a.usedAt - b.usedAt)) {
      if (goal <= 0) break
      goal -= blocks
      rmSync(path, { force: true, recursive: true })
      thinned.add(shard)
    }
    for (const shard of thinned) recount(shard)
  }

  /** Lists a shard's entries, and sets its tally by them. */
  function recount(shard: number): Entry[] {
    const folder = folderOf(shard)
    if (sizeOf(folder) === undefined) return []
    const tally = tallyOf(shard)
    appendFileSync(tally, '', { mode: 0o600 })
    const before = sizeOf(tally) ?? 0
    const entries: Entry[] = []
    for (const name of readdirSync(folder)) {
      const path = `${folder}${sep}${name}`
      const stats = entryName.test(name) ? statSync(path, { throwIfNoEntry: false }) : undefined
      const blocks = stats?.isDirectory() ? blocksUnder(path) : blocksOf(stats?.size ?? 0)
      if (stats) entries.push({ path, shard, blocks, usedAt: stats.mtimeMs })
    }
    const addedMeanwhile = Math.max(0, (sizeOf(tally) ?? 0) - before)
    truncateSync(tally, total(entries) + addedMeanwhile)
    return entries
  }

  return {
    reserve,
    /** Counts an entry anew that has grown by itself, and makes up for that. */
    recount(id: string): void {
      recount(shardOf(id))
      makeRoom(0)
    },
  }
}

function blocksUnder(folder: string): number {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' })
  return names.reduce((sum, name) => sum + blocksOf(sizeOf(`${folder}${sep}${name}`) ?? 0), 1)
}

function total(entries: readonly Entry[]): number {
  return entries.reduce((sum, { blocks }) => sum + blocks, 0)
}
