/** Parameters and result, with `i` for 32 bits and `v` for a JavaScript value, which has 64. */
export type Signature = `${string}>${'' | 'i' | 'v'}`

const relays = new Map<Signature, WebAssembly.Module>()

/** A table takes only WebAssembly's functions, so this makes `(func (export "f") (import "m" "f") ...)`. */
export function toWasmFunction(signature: Signature, f: (...args: never[]) => unknown): WebAssembly.ExportValue {
  let relay = relays.get(signature)
  if (!relay) {
    const lists = signature
      .split('>')
      .flatMap((list) => [list.length, ...[...list].map((c) => (c === 'i' ? 127 : 126))])
    const types = Buffer.from([1, lists.length + 2, 1, 0x60, ...lists]).toString('hex')
    relay = new WebAssembly.Module(Buffer.from(`0061736d01000000${types}020701016d0166000007050101660000`, 'hex'))
    relays.set(signature, relay)
  }
  return new WebAssembly.Instance(relay, { m: { f } }).exports.f as WebAssembly.ExportValue
}
