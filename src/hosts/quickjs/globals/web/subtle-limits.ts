// Nothing can stop an operation of OpenSSL's, so one that could take more than a few seconds is refused.
import type { webcrypto } from 'node:crypto'

/** Later Nodes have more, such as Argon2, whose cost has no bound. */
const knownNames =
  /^(AES-(CBC|CTR|GCM|KW)|ECDH|ECDSA|(ED|X)(25519|448)|HKDF|HMAC|PBKDF2|RSA(-OAEP|-PSS|SSA-PKCS1-V1_5)|SHA-(1|256|384|512))$/
const mostRounds = 5_000_000
const quickRounds = 200_000
const mostGeneratedBits = 4096
const mostImportedBits = 8192
/** What a private RSA key of that size takes. Its other numbers could be far longer than its modulus. */
const mostKeyBytes = { der: 5 * 1024, jwk: 8 * 1024 }
/** OpenSSL does arithmetic of any size to read a key for DSA or Diffie-Hellman, which Web Crypto then turns down. */
const foreignKeyTypes = ['2a8648ce380401', '2a864886f70d010301', '2a8648ce3e0201'].map((id) => Buffer.from(id, 'hex'))

export const nameOf = (algorithm: unknown): string =>
  `${typeof algorithm === 'object' ? Object(algorithm).name : algorithm}`.toUpperCase()

/** PBKDF2's iterations, once for each block of its output, which has `bits` bits. */
function roundsOf(algorithm: unknown, bits: number): number {
  if (nameOf(algorithm) !== 'PBKDF2') return 0
  const { iterations, hash } = Object(algorithm)
  const hashBits = nameOf(hash) === 'SHA-1' ? 160 : Number(nameOf(hash).slice('SHA-'.length))
  // An HMAC key with no length is as long as a block of its hash.
  return Number(iterations) * Math.ceil((bits || 1024) / hashBits)
}

/** Whether an operation may well take more than a tenth of a second. */
export const isSlow = (method: string, args: unknown[], bits: number): boolean =>
  roundsOf(args[0], bits) > quickRounds ||
  (method === 'generateKey' && nameOf(args[0]).startsWith('RSA')) ||
  args.some((key) => Object(key).algorithm?.modulusLength > mostGeneratedBits)

function refuse(message: string, name = 'NotSupportedError'): never {
  throw new DOMException(message, name)
}

export function checkName(algorithm: unknown): void {
  // Node says what is missing.
  for (const named of [algorithm, Object(algorithm).hash]) {
    if (nameOf(named) !== 'UNDEFINED' && !knownNames.test(nameOf(named))) refuse('Unrecognized algorithm name')
  }
}

/** `bits` is the length of what the operation makes. */
export function checkAlgorithm(algorithm: unknown, bits: number): void {
  checkName(algorithm)
  if (roundsOf(algorithm, bits) > mostRounds) {
    refuse(`PBKDF2 is limited to ${mostRounds} iterations, counted once for each block of its output`)
  }
}

export function checkNewKey(algorithm: unknown): void {
  if (!nameOf(algorithm).startsWith('RSA')) return
  const { modulusLength, publicExponent } = Object(algorithm)
  if (Number(modulusLength) > mostGeneratedBits) refuse(`A new RSA key is limited to ${mostGeneratedBits} bits`)
  // The search for primes would never end.
  const last = publicExponent instanceof Uint8Array ? (publicExponent.at(-1) ?? 0) : 3
  if (last % 2 === 0 || (last === 1 && !publicExponent.subarray(0, -1).some(Boolean))) {
    refuse('The publicExponent must be odd, and at least 3', 'OperationError')
  }
}

export function checkKeyData(format: string, data: unknown): void {
  if (format.startsWith('raw') || Object(data).kty === 'oct') return
  const size = data instanceof Uint8Array ? data.length : JSON.stringify({ ...Object(data), x5c: undefined }).length
  if (size > mostKeyBytes[format === 'jwk' ? 'jwk' : 'der']) refuse(`A key is limited to ${mostImportedBits} bits`)
  if (Buffer.isBuffer(data) && foreignKeyTypes.some((id) => data.includes(id))) refuse('Invalid key type', 'DataError')
}

export function checkKeySize(key: webcrypto.CryptoKey): webcrypto.CryptoKey {
  const { modulusLength = 0 } = key.algorithm as Partial<webcrypto.RsaKeyAlgorithm>
  return modulusLength > mostImportedBits ? refuse(`A key is limited to ${mostImportedBits} bits`) : key
}
