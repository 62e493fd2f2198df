// What both builds of QuickJS get wrong about local time and random numbers, and its cure.

/** Overwrites some of a pinned binary's instructions, given in hexadecimal. What is left over becomes `nop`. */
export function patch(binary: Buffer, before: string, after: string): void {
  const [old, made] = [before, after].map((code) => Buffer.from(code.replaceAll(' ', ''), 'hex')) as [Buffer, Buffer]
  const start = binary.indexOf(old)
  binary.fill(1, start, start + old.length).set(made, start)
}

/** Seconds that are added to a reading of the local clock, which puts it far past any instant. */
const localMark = 1e14

/**
 * To turn a local time into an instant, the engine asks for the zone's offset as if that time were UTC, which near a
 * clock change gives the wrong side's. This has it mark those questions, in place of clamping the time.
 */
export function markLocalTimes(binary: Buffer): void {
  const bounds = '42 808080808080808080 7f 42 ffffffffffffffffff 00'
  const clamp = `${bounds} 2002 fc06 2002 44 000000000000e043 66 1b 2002 44 000000000000e0c3 63 1b`
  // local.get 2, i64.trunc_sat_f64_s, i64.const localMark * 1000, i64.add
  patch(binary, clamp, '2002 fc06 42 8080a8ec85afd1b101 7c')
}

/** The zone's seconds ahead of UTC, at an instant or a marked local time. */
export function zoneOffset(seconds: number): number {
  if (seconds < localMark / 2) return new Date(seconds * 1000).getTimezoneOffset() * -60
  const reading = new Date((seconds - localMark) * 1000)
  // Without its Z the text is a local time, which Node places by the standard's rule for skipped and repeated hours.
  return (reading.getTime() - Date.parse(reading.toJSON()?.slice(0, -1))) / 1000 || 0
}

/**
 * The engine seeds `Math.random` from the clock. The host's own `Math.random` would not do either: a guest could work
 * out its state, and so the numbers of other guests.
 */
export function seedRandom(memory: WebAssembly.Memory, stateAt: number): void {
  process.getBuiltinModule('node:crypto').randomFillSync(new Uint8Array(memory.buffer, stateAt, 8))
}
