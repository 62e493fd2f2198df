import assert from 'node:assert/strict'
import { test } from './support/engines.js'
import { printedBy, testLikeNode } from './support/like-node.js'

testLikeNode({
  async 'random values'() {
    const whole = new Uint32Array(6)
    const part = whole.subarray(1, 5)
    show(crypto.getRandomValues(part) === part, whole[0], whole[5], new Set(part).size)
    show(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(crypto.randomUUID()))
    show(crypto.getRandomValues(new BigInt64Array(8192)).length, `${crypto} ${crypto.subtle}`)
    await failures(
      () => crypto.getRandomValues(new Float32Array(1)),
      () => crypto.getRandomValues(new Uint8Array(65537)),
      () => new CryptoKey(),
    )
  },
  async 'secret keys'() {
    const { subtle } = crypto
    const bytes = (length) => Uint8Array.from({ length }, (_, at) => at * 37)
    const describe = ({ type, extractable, algorithm, usages }) => [
      type,
      extractable,
      algorithm.length,
      usages.toSorted(),
    ]
    for (const name of ['SHA-1', 'sha-256', { name: 'SHA-512' }])
      show(await subtle.digest(name, bytes(300).subarray(7)))
    const hmac = await subtle.importKey('raw', bytes(20), { name: 'HMAC', hash: 'SHA-384' }, false, ['sign', 'verify'])
    const signature = await subtle.sign('HMAC', structuredClone(hmac), bytes(3).buffer)
    show(describe(hmac), hmac.algorithm.hash, signature, await subtle.verify('HMAC', hmac, signature, bytes(4)))
    for (const name of ['AES-GCM', 'AES-CBC', 'AES-CTR']) {
      const key = await subtle.importKey('raw', bytes(32), name, true, ['encrypt', 'decrypt'])
      const algorithm = { name, iv: bytes(16), counter: bytes(16), length: 64, additionalData: bytes(2) }
      const sealed = await subtle.encrypt(algorithm, key, bytes(33))
      show(sealed, await subtle.decrypt(algorithm, key, sealed), (await subtle.exportKey('jwk', key)).k)
    }
    const password = await subtle.importKey('raw', bytes(9), 'PBKDF2', false, ['deriveBits', 'deriveKey'])
    const stretch = { name: 'PBKDF2', hash: 'SHA-256', salt: bytes(8), iterations: 1000 }
    const wrapper = await subtle.deriveKey(stretch, password, { name: 'AES-KW', length: 128 }, false, [
      'wrapKey',
      'unwrapKey',
    ])
    const secret = await subtle.importKey('raw', bytes(16), 'AES-GCM', true, ['decrypt'])
    const wrapped = await subtle.wrapKey('raw', secret, wrapper, 'AES-KW')
    const seed = await subtle.unwrapKey('raw', wrapped, wrapper, 'AES-KW', 'HKDF', false, ['deriveBits'])
    const expand = { name: 'HKDF', hash: 'SHA-1', salt: bytes(1), info: bytes(2) }
    show(await subtle.deriveBits(stretch, password, 264), wrapped, await subtle.deriveBits(expand, seed, 64))
    const locked = { kty: 'oct', k: 'AAAAAAAAAAAAAAAAAAAAAA', ext: false }
    show(describe(await subtle.importKey('jwk', locked, 'AES-GCM', false, ['encrypt'])))
    show(describe(await subtle.generateKey({ name: 'AES-CBC', length: 192 }, false, ['encrypt'])))
    await failures(
      () => subtle.exportKey('raw', hmac),
      () => subtle.importKey('jwk', locked, 'AES-GCM', true, ['encrypt']),
      () => subtle.importKey('raw', bytes(5), 'AES-GCM', true, ['encrypt']),
      () => subtle.importKey('raw', bytes(5), 'HKDF', true, ['deriveBits']),
      () => subtle.encrypt({ name: 'AES-GCM', iv: bytes(12) }, secret, bytes(1)),
      () => subtle.decrypt({ name: 'AES-GCM', iv: bytes(12) }, secret, bytes(32)),
      () => subtle.digest('MD5', bytes(1)),
      () => subtle.digest('SHA-1', 'text'),
      () => subtle.sign('HMAC', {}, bytes(1)),
      () => subtle.digest(),
    )
  },
  async 'key pairs'() {
    const { subtle } = crypto
    const data = Uint8Array.of(1, 2, 3)
    const rsa = { modulusLength: 1024, publicExponent: Uint8Array.of(1, 0, 1), hash: 'SHA-256', saltLength: 8 }
    const curve = { namedCurve: 'P-256', hash: 'SHA-256' }
    const wrapper = await subtle.generateKey({ name: 'AES-GCM', length: 128 }, false, ['wrapKey', 'unwrapKey'])
    const sealing = { name: 'AES-GCM', iv: new Uint8Array(12) }
    for (const algorithm of [{ name: 'RSA-PSS', ...rsa }, { name: 'ECDSA', ...curve }, { name: 'Ed25519' }]) {
      const { publicKey, privateKey } = await subtle.generateKey(algorithm, true, ['sign', 'verify'])
      show(
        Object.entries(publicKey.algorithm).sort(),
        publicKey.usages,
        privateKey.type,
        privateKey instanceof CryptoKey,
      )
      const imported = await subtle.importKey('jwk', await subtle.exportKey('jwk', publicKey), algorithm, true, [
        'verify',
      ])
      for (const format of ['jwk', 'pkcs8']) {
        const wrapped = await subtle.wrapKey(format, privateKey, wrapper, sealing)
        const signer = await subtle.unwrapKey(format, wrapped, wrapper, sealing, algorithm, false, ['sign'])
        show(
          signer.extractable,
          await subtle.verify(algorithm, imported, await subtle.sign(algorithm, signer, data), data),
        )
      }
    }
    const oaep = await subtle.generateKey({ name: 'RSA-OAEP', ...rsa }, false, ['encrypt', 'decrypt'])
    show(await subtle.decrypt('RSA-OAEP', oaep.privateKey, await subtle.encrypt('RSA-OAEP', oaep.publicKey, data)))
    show(oaep.publicKey.extractable, await failure(() => subtle.exportKey('pkcs8', oaep.privateKey)))
    const pairs = await Promise.all(
      [0, 1].map(() => subtle.generateKey({ name: 'ECDH', ...curve }, false, ['deriveKey'])),
    )
    const agree = async (own, other) => {
      const key = await subtle.deriveKey({ name: 'ECDH', public: other.publicKey }, own.privateKey, 'HKDF', false, [
        'deriveBits',
      ])
      return new Uint8Array(
        await subtle.deriveBits({ name: 'HKDF', hash: 'SHA-256', salt: data, info: data }, key, 128),
      ).join()
    }
    show((await agree(pairs[0], pairs[1])) === (await agree(pairs[1], pairs[0])))
  },
})

test('no two guests draw the same random values', async () => {
  const draw = () => printedBy('console.log(crypto.randomUUID()); show(crypto.getRandomValues(new Uint8Array(16)))')
  assert.equal(new Set(`${await draw()}${await draw()}`.trim().split('\n')).size, 4)
})
