// QuickJS polls only in its interpreter, so a loop inside one native call, as in sorting or searching, runs unseen.
// V8 can end that, but starts a thread for each entry to do so. This has every loop of the binary poll instead.
import { brokenReliance } from '../system/reliance.ts'

/** The import that the loops call, which returns how many more turns they may take. The build itself never calls it. */
export const pollImport = 'host_interrupt'

const hex = (code: string): Buffer => Buffer.from(code.replaceAll(' ', ''), 'hex')

const section = { globals: 6, code: 10 }
/** Global 1 is the fuel, and global 2 holds a length for a moment. Both are mutable 32-bit integers. */
const newGlobals = '7f01 4100 0b 7f01 4100 0b'
/** `if (--fuel < 0) fuel = poll()` */
const beforeTurn = '2301 4101 6b 2401 2301 4100 48 0440 1001 2401 0b'
/** `fuel -= length >>> 5`, with the length left on the stack. */
const beforeCopy = '2402 2301 2302 4105 76 6b 2401 2302'

const opcode = { loop: 0x03, branchTable: 0x0e, float32: 0x43, float64: 0x44, prefixed: 0xfc }
const memoryCopy = 10
const memoryFill = 11

/** How many variable-length integers follow each opcode that the build may have. The rest stay at -1. */
function operandCounts(): Int8Array {
  const counts = new Int8Array(256).fill(-1).fill(0, 0x45, 0xc5).fill(1, 0x20, 0x27).fill(2, 0x28, 0x3f)
  for (const code of hex('00 01 05 0b 0f 1a 1b')) counts[code] = 0
  for (const code of hex('02 03 04 0c 0d 10 3f 40 41 42')) counts[code] = 1
  counts[0x11] = 2
  return counts
}

/** Always five bytes, which the format allows. */
const fixedSize = (size: number): Buffer =>
  Buffer.from([0, 7, 14, 21, 28].map((shift) => ((size >>> shift) & 127) | (shift < 28 ? 128 : 0)))

/** A copy of the engine's binary that calls `pollImport` now and then, whatever it is doing. */
export function meter(binary: Buffer): Buffer<ArrayBuffer> {
  const counts = operandCounts()
  const [turn, copy] = [hex(beforeTurn), hex(beforeCopy)]
  const made = Buffer.alloc(2 * binary.length)
  let length = 0
  let at = 8
  let kept = 0

  function integer(): number {
    let value = 0
    for (let shift = 0; ; shift += 7) {
      const byte = binary[at++] as number
      value |= (byte & 127) << shift
      if (byte < 128) return value
    }
  }

  function insert(place: number, bytes: Uint8Array): void {
    length += binary.copy(made, length, kept, place)
    kept = place
    made.set(bytes, length)
    length += bytes.length
  }

  /** Passes over something that starts with its size, and corrects that for what `change` inserts. */
  function sized(change: (end: number) => void): void {
    insert(at, fixedSize(0))
    const start = length
    const end = integer() + at
    kept = at
    change(end)
    at = end
    insert(end, new Uint8Array())
    made.set(fixedSize(length - start), start - 5)
  }

  function meterFunction(end: number): void {
    for (let locals = integer(); locals > 0; locals--, at++) integer()
    while (at < end) {
      const start = at
      const code = binary[at++] as number
      let operands = counts[code] as number
      if (code === opcode.branchTable) operands = integer() + 1
      else if (code === opcode.float32 || code === opcode.float64) at += code === opcode.float32 ? 4 : 8
      else if (code === opcode.prefixed) {
        const kind = integer()
        operands = kind === memoryCopy ? 2 : kind === memoryFill ? 1 : 0
        if (operands > 0) insert(start, copy)
      } else if (operands < 0) throw brokenReliance(`The binary of quickjs-wasi has the unknown opcode ${code}`)
      for (; operands > 0; operands--) integer()
      if (code === opcode.loop) insert(at, turn)
    }
  }

  while (at < binary.length) {
    const id = binary[at++]
    sized((end) => {
      if (id === section.code) for (let functions = integer(); functions > 0; functions--) sized(meterFunction)
      if (id !== section.globals) return
      insert(at, Uint8Array.of(integer() + 2))
      kept = at
      insert(end, hex(newGlobals))
    })
  }
  return made.subarray(0, length)
}
