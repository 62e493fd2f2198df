// `crypto.subtle`, on Node's. A key is imported anew for each call, so no secret stays on the host.
import type { webcrypto } from 'node:crypto'
import { Slots } from '../../../../system/slots.ts'
import { asBytes, asList, asRecord, asText, type Guest, type HostFunctions, oneOf } from '../arguments.ts'
import { toParcel } from './parcel.ts'
import { checkAlgorithm, checkKeyData, checkKeySize, checkName, checkNewKey, isSlow, nameOf } from './subtle-limits.ts'

/** All that there is to a key. */
export interface KeyRecord {
  type: webcrypto.KeyType
  extractable: boolean
  algorithm: webcrypto.KeyAlgorithm
  usages: webcrypto.KeyUsage[]
  /** The key in the format for its type, with a character for each byte. */
  material: string
}

export type SubtleValue =
  | null
  | boolean
  | string
  | ['undefined']
  | ['number' | 'bytes', string]
  | ['key', KeyRecord]
  | ['list', SubtleValue[]]
  | ['fields', [string, SubtleValue][]]

type Operation = (...args: never[]) => Promise<object>

const formats = { secret: 'raw', public: 'spki', private: 'pkcs8' } as const
/** No key of these can be exported. */
const isDerivation = (algorithm: unknown): boolean => /^(HKDF|PBKDF2)$/.test(nameOf(algorithm))
/** Any bytes make such a key. */
const carrier = { name: 'HMAC', hash: 'SHA-256' }

/** Node cannot stop an operation, and runs it on one of four threads that also read files. So all guests share two. */
const slowSlots = new Slots(2)

const subtle = (): webcrypto.SubtleCrypto => process.getBuiltinModule('node:crypto').webcrypto.subtle

function toRecord(key: webcrypto.CryptoKey, extractable: unknown, material: ArrayBuffer | Uint8Array): KeyRecord {
  const { publicExponent } = key.algorithm as Partial<webcrypto.RsaKeyAlgorithm>
  return {
    type: key.type,
    extractable: Boolean(extractable),
    algorithm: { ...key.algorithm, ...(publicExponent && { publicExponent: [...publicExponent] }) },
    usages: key.usages,
    material: Buffer.from(material as ArrayBuffer).toString('latin1'),
  }
}

/** Each key is made extractable, so that the guest can hold it. Its record says whether the program may export it. */
const exported = async (key: webcrypto.CryptoKey, extractable: unknown): Promise<KeyRecord> =>
  toRecord(key, extractable, await subtle().exportKey(formats[key.type], key))

async function importChecked(...args: [unknown, unknown, unknown, unknown, unknown]): Promise<webcrypto.CryptoKey> {
  const [format, data, algorithm] = args
  checkName(algorithm)
  checkKeyData(`${format}`, data)
  return checkKeySize(await Reflect.apply(subtle().importKey, subtle(), args))
}

async function importKey(format: unknown, data: never, algorithm: unknown, extractable: unknown, usages: unknown) {
  if (isDerivation(algorithm)) {
    return { key: toRecord(await importChecked(format, data, algorithm, extractable, usages), false, data) }
  }
  const allowed = format === 'jwk' && !extractable ? { ...asRecord(data), ext: undefined } : data
  return { key: await exported(await importChecked(format, allowed, algorithm, true, usages), extractable) }
}

/** The keys among the arguments of the operation under way. */
const records = new WeakMap<webcrypto.CryptoKey, KeyRecord>()

async function toKey(record: KeyRecord): Promise<webcrypto.CryptoKey> {
  const { type, material, algorithm, extractable, usages } = record
  const key = await importChecked(oneOf(formats, type), asBytes(material), algorithm, extractable, usages)
  records.set(key, record)
  return key
}

/** No call needs more parts than this, and each key among them takes time to import. */
const [mostParts, mostKeys] = [1024, 3]

async function decodeArguments(encoded: unknown): Promise<unknown[]> {
  let [parts, keys] = [0, 0]
  async function decode(value: unknown): Promise<unknown> {
    if (++parts > mostParts || keys > mostKeys)
      throw new TypeError('An argument is not of a kind that this method takes')
    if (typeof value !== 'object' || value === null) return value
    const [tag, content] = asList(value)
    if (tag === 'number') return Number(asText(content))
    if (tag === 'bytes') return asBytes(content)
    if (tag === 'key' && ++keys) return toKey(asRecord(content) as unknown as KeyRecord)
    if (tag !== 'list' && tag !== 'fields') return undefined
    const items: unknown[] = []
    for (const item of asList(content)) {
      items.push(tag === 'list' ? await decode(item) : [asText(asList(item)[0]), await decode(asList(item)[1])])
    }
    return tag === 'list' ? items : Object.fromEntries(items as [string, unknown][])
  }
  return asList(await decode(encoded))
}

/** For a method whose result has no key. */
const plain =
  (method: keyof webcrypto.SubtleCrypto): Operation =>
  async (...args) => ({ value: await Reflect.apply(subtle()[method], subtle(), args) })

const operations: Record<string, Operation> = {
  decrypt: plain('decrypt'),
  deriveBits: plain('deriveBits'),
  digest: plain('digest'),
  encrypt: plain('encrypt'),
  exportKey: plain('exportKey'),
  sign: plain('sign'),
  verify: plain('verify'),
  wrapKey: plain('wrapKey'),
  importKey,

  async generateKey(algorithm: never, extractable, usages: never) {
    checkNewKey(algorithm)
    const made = (await subtle().generateKey(algorithm, true, usages)) as webcrypto.CryptoKey | webcrypto.CryptoKeyPair
    if (!('publicKey' in made)) return { key: await exported(made, extractable) }
    return { pair: [await exported(made.publicKey, true), await exported(made.privateKey, extractable)] }
  },

  async deriveKey(algorithm: never, base: webcrypto.CryptoKey, wanted: never, extractable, usages: never) {
    const record = records.get(base)
    if (!isDerivation(wanted) || !record?.usages.includes('deriveKey')) {
      const key = await subtle().deriveKey(algorithm, base, wanted, true, usages)
      return { key: await exported(key, extractable) }
    }
    const bits = await subtle().deriveBits(algorithm, await toKey({ ...record, usages: ['deriveBits'] }), null)
    return importKey('raw', bits as never, wanted, extractable, usages)
  },

  /** In two steps, so that what was wrapped is checked as any import is. */
  async unwrapKey(format, wrapped: never, key: never, algorithm: never, wanted, extractable, usages) {
    const unwrapped = await subtle().unwrapKey('raw', wrapped, key, algorithm, carrier, true, ['sign'])
    const bytes = Buffer.from(await subtle().exportKey('raw', unwrapped))
    checkKeyData(`${format}`, bytes)
    return importKey(format, format === 'jwk' ? parseKey(bytes) : (bytes as never), wanted, extractable, usages)
  },
}

function parseKey(json: Buffer): never {
  try {
    return JSON.parse(json.toString()) as never
  } catch {
    throw new DOMException('Invalid wrapped JWK key', 'DataError')
  }
}

/** Where a method has an algorithm among its arguments, if not first. An import checks its own. */
const algorithmAt: Record<string, number[]> = {
  exportKey: [],
  importKey: [],
  deriveKey: [0, 2],
  wrapKey: [3],
  unwrapKey: [3],
}

/** The bits that an operation will make. */
function lengthOf(method: string, args: unknown[]): number {
  const length = { deriveBits: args[2], deriveKey: Object(args[2]).length, generateKey: Object(args[0]).length }[method]
  // As Web IDL converts it.
  return Number(length) >>> 0
}

export function subtleFunction({ budget, calls }: Guest): HostFunctions[string] {
  /** So a guest that ends leaves at most one operation running. */
  const slot = new Slots(1)

  async function perform(method: string, encoded: unknown, signal: AbortSignal): Promise<object> {
    const args = await decodeArguments(encoded)
    const bits = lengthOf(method, args)
    budget.afford(bits, 'make a key')
    for (const index of algorithmAt[method] ?? [0]) checkAlgorithm(args[index], bits)
    const job = () => Reflect.apply(oneOf(operations, method), undefined, args)
    return isSlow(method, args, bits) ? slowSlots.use(job, signal) : job()
  }

  return (method, encoded) => {
    oneOf(operations, method)
    return calls.work((signal) => slot.use(() => perform(method as string, encoded, signal), signal), toParcel)
  }
}
