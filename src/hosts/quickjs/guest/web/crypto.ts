// The host does the work. A key holds its own material, and sends it along with each call.
import { bytesOf, kindOf } from '../../../../protocol/tagged.ts'
import type { KeyRecord, SubtleValue } from '../../globals/web/subtle.ts'
import { bytesToText } from '../../values.ts'
import type { Core } from '../parts.ts'
import { connect } from './host.ts'
import { checkInternal, cloneSymbol, defineGetters, expose, internal, isBinary } from './interfaces.ts'

const methods =
  'decrypt deriveBits deriveKey digest encrypt exportKey generateKey importKey sign unwrapKey verify wrapKey'
const keyFields = 'type extractable algorithm usages'
const mostRandomBytes = 65_536
/** No argument has anything that counts below this depth. */
const deepest = 4

export function create(core: Core): object {
  const host = connect(core)
  const exception = (message: string, name: string) => new (core.use('exception').DOMException)(message, name)
  let recordOf!: (key: CryptoKey) => KeyRecord

  class CryptoKey {
    readonly #record: KeyRecord
    /** The program may change what it is shown. */
    readonly #shown: KeyRecord

    static {
      recordOf = (key) => key.#record
      defineGetters(CryptoKey, keyFields, (key, name) => key.#shown[name])
    }

    constructor(token: unknown, record: KeyRecord) {
      checkInternal(token)
      this.#record = record
      this.#shown = JSON.parse(JSON.stringify({ ...record, material: '' }), (name, value) =>
        name === 'publicExponent' ? Uint8Array.from(value) : value,
      )
    }

    [cloneSymbol](): CryptoKey {
      return new CryptoKey(internal, this.#record)
    }
  }

  function encode(value: unknown, depth: number): SubtleValue {
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return value
    if (typeof value === 'number') return ['number', `${value}`]
    if (typeof value !== 'object' || depth > deepest) return ['undefined']
    if (isBinary(value)) return ['bytes', bytesToText(bytesOf(value))]
    if (value instanceof CryptoKey) return ['key', recordOf(value)]
    if (Symbol.iterator in value) return ['list', Array.from(value as unknown[], (item) => encode(item, depth + 1))]
    const fields: [string, SubtleValue][] = []
    for (const name in value) fields.push([name, encode(value[name as never], depth + 1)])
    return ['fields', fields]
  }

  class SubtleCrypto {
    constructor(token?: unknown) {
      checkInternal(token)
    }
  }

  async function perform(method: string, args: unknown[]): Promise<unknown> {
    const call = host.call<number>('subtle', method, encode(args, 0))
    const { value, key, pair } = await host.resultOf<{ value?: unknown; key?: KeyRecord; pair?: KeyRecord[] }>(call)
    const [publicKey, privateKey] = (pair ?? []).map((record) => new CryptoKey(internal, record))
    return key ? new CryptoKey(internal, key) : pair ? { publicKey, privateKey } : value
  }

  for (const method of methods.split(' ')) {
    Object.assign(SubtleCrypto.prototype, { [method]: (...args: unknown[]) => perform(method, args) })
  }
  const subtle = new SubtleCrypto(internal)

  /** No random bytes are drawn ahead, since a copy of the guest would have the same. */
  class Crypto {
    constructor(token?: unknown) {
      checkInternal(token)
    }

    get subtle(): SubtleCrypto {
      return subtle
    }

    getRandomValues(array: ArrayBufferView): ArrayBufferView {
      if (!ArrayBuffer.isView(array) || !/^(Big)?(Int|Uint)/.test(kindOf(array))) {
        throw exception('The data argument must be an integer-type TypedArray', 'TypeMismatchError')
      }
      if (array.byteLength > mostRandomBytes) {
        throw exception('The requested length exceeds 65,536 bytes', 'QuotaExceededError')
      }
      bytesOf(array).set(new Uint8Array(host.call<ArrayBuffer>('randomBytes', array.byteLength)))
      return array
    }

    randomUUID(): string {
      return host.call('randomUUID')
    }
  }

  const classes = expose({ Crypto, CryptoKey, SubtleCrypto }, { CryptoKey: keyFields })
  return { ...classes, crypto: new Crypto(internal) }
}
