// What a guest can make the host do through the web platform is bounded.
import assert from 'node:assert/strict'
import childProcess from 'node:child_process'
import { generateKeyPairSync } from 'node:crypto'
import { gzipSync } from 'node:zlib'
import { engine, test } from './support/engines.js'
import { printedBy } from './support/like-node.js'
import { distUrl, node, project } from './support/project.js'

const MiB = 1024 * 1024
const small = { memoryLimit: 16 * MiB }

test('work that nothing could interrupt is refused', async () => {
  const dsa = generateKeyPairSync('dsa', { modulusLength: 1024 }).privateKey.export({ type: 'pkcs8', format: 'der' })
  const refusals = {
    'stretch(1e9, 256)': /^NotSupportedError: PBKDF2 is limited/,
    "stretch('1e9', 256)": /^NotSupportedError: PBKDF2 is limited/,
    'stretch(1e5, 1e6)': /^NotSupportedError: PBKDF2 is limited/,
    "subtle.deriveKey(pbkdf2(1e5), password, { name: 'HMAC', hash: 'SHA-1', length: 1e6 }, true, ['sign'])":
      /^NotSupportedError: PBKDF2 is limited/,
    "subtle.generateKey({ ...rsa, modulusLength: 16384 }, true, ['sign'])": /^NotSupportedError: A new RSA key/,
    "subtle.generateKey({ ...rsa, publicExponent: Uint8Array.of(0, 1) }, true, ['sign'])": /must be odd/,
    "subtle.generateKey({ ...rsa, publicExponent: Uint8Array.of(4) }, true, ['sign'])": /must be odd/,
    "subtle.importKey('jwk', { kty: 'RSA', e: 'AQAB', n: '_'.repeat(2732) }, rsa, true, ['verify'])": /8192 bits/,
    "subtle.importKey('pkcs8', new Uint8Array(9000), rsa, true, ['sign'])": /8192 bits/,
    [`subtle.importKey('pkcs8', Uint8Array.of(${dsa.join()}), rsa, true, ['sign'])`]: /^DataError/,
    "subtle.importKey('raw-secret', salt, 'Argon2id', false, ['deriveBits'])": /^NotSupportedError/,
    "subtle.digest('SHA-1', Array(50).fill(password))": /^TypeError: An argument is not/,
    "('a' + '\\u0301\\u0323'.repeat(1e4)).localeCompare('a')": /^RangeError: .* combining marks/,
    "new Intl.Collator(Array(5000).fill('en'))": /^RangeError: Locales and options/,
  }
  const printed = await printedBy(`
    const { subtle } = crypto
    const salt = new Uint8Array(8)
    const password = await subtle.importKey('raw', salt, 'PBKDF2', false, ['deriveBits', 'deriveKey'])
    const pbkdf2 = (iterations) => ({ name: 'pbkdf2', hash: 'SHA-256', salt, iterations })
    const stretch = (iterations, bits) => subtle.deriveBits(pbkdf2(iterations), password, bits)
    const rsa = { name: 'RSA-PSS', hash: 'SHA-256', modulusLength: 1024, publicExponent: Uint8Array.of(3) }
    for (const action of [${Object.keys(refusals).map((call) => `async () => ${call}`)}]) {
      console.log(await action().then(() => 'done', String))
    }`)
  for (const [at, expected] of Object.values(refusals).entries()) assert.match(printed.split('\n')[at], expected)
})

test('what would pass the memory limit ends the guest', async () => {
  const bomb = gzipSync(gzipSync(Buffer.alloc(32 * MiB)))
  const programs = {
    "new Intl.NumberFormat('en', { maximumSignificantDigits: 1 }).format('1e-999999999')": /format a number/,
    "new Intl.ListFormat().formatToParts(Array(1e5).fill(''))": /format a list/,
    "await crypto.subtle.generateKey({ name: 'HMAC', hash: 'SHA-1', length: 2 ** 30 }, true, ['sign'])": /make a key/,
    "for (const data = new Uint8Array(1e5).fill(65); ; ) crypto.subtle.digest('SHA-1', data)": /memoryLimit/,
    "await new Response('a&'.repeat(1e5), { headers: { 'content-type': 'application/x-www-form-urlencoded' } }).formData()":
      /parse a form/,
    [`const held = new Uint8Array(11e6)
      const inflate = () => new DecompressionStream('gzip')
      await new Response(new Blob([Uint8Array.of(${bomb.join()})]).stream().pipeThrough(inflate()).pipeThrough(inflate())).bytes()`]:
      /memoryLimit/,
  }
  for (const [source, message] of Object.entries(programs)) {
    await assert.rejects(printedBy(`try { ${source} } catch {}`, small), { code: 'ERR_LIMIT_EXCEEDED', message })
  }
})

test("a guest's queued operations are dropped when it ends", async (t) => {
  const { mock } = t.mock.method(Object.getPrototypeOf(crypto.subtle), 'digest')
  const digest = "crypto.subtle.digest('SHA-1', new Uint8Array())"
  await printedBy(`for (let n = 0; n < 50; n++) ${digest}; process.exit()`)
  await printedBy(`for (let n = 0; n < 5; n++) await ${digest}`)
  assert.ok([5, 6].includes(mock.callCount()), `${mock.callCount()} were run`)
})

test('a signal that lasts does not keep alive those that follow it', async () => {
  const source = `const { signal } = new AbortController()
    for (let n = 0; n < 400; n++) AbortSignal.any([signal]).weight = new Uint8Array(1e5)
    show(1)`
  assert.equal(await printedBy(source, small), '[1]\n')
})

test("formatters without end do not fill the host's memory", async () => {
  const { path } = project({
    'main.js': "for (let n = 0; n < 10000; n++) new Date(0).toLocaleString('en-x-a' + n, { dateStyle: 'full' })",
    'host.js': `import { run } from '${distUrl('quickjs.js')}'
      const before = process.memoryUsage.rss()
      await run(process.argv[2], { engine: '${engine}' })
      console.log(process.resourceUsage().maxRSS / 1024 - before / ${MiB})`,
  })
  const { stdout, stderr } = await node([path('host.js'), path('main.js')])
  // Left to V8, they take 300 MB.
  assert.ok(Number.parseFloat(stdout) < 200, stdout + stderr)
})

test('a date that V8 cannot split into parts does not end the process', async () => {
  const calls = [
    "new Intl.DateTimeFormat('my', { calendar: 'buddhist' }).formatToParts(0)",
    "new Intl.DateTimeFormat('my-u-ca-japanese', { minute: '2-digit' }).formatRangeToParts(0, -1)",
    "new Intl.DateTimeFormat('my').formatToParts(0)",
    "new Intl.DateTimeFormat('gd', { year: 'numeric', month: 'short' }).formatToParts(0)",
  ]
  for (const call of calls) {
    const source = `try { console.log(JSON.stringify(${call})) } catch (error) { console.log(error.name) }`
    const { status, stdout } = await node(['-e', source])
    assert.equal(await printedBy(source), status === 0 ? stdout : 'RangeError\n')
  }
})

test('dates in common locales are split with no child process, and none ends this one', async (t) => {
  if (!/^4[678]\./.test(process.versions.cldr)) return t.skip('every locale is tried in this version of CLDR')
  const { mock } = t.mock.method(childProcess, 'spawnSync')
  const printed = await printedBy(`let count = 0
    for (const locale of ['de-DE', 'en-GB', 'fr', 'ja-JP', 'pt-BR', 'zh-Hant-TW'])
      for (const era of [undefined, 'short']) for (const weekday of [undefined, 'short'])
        for (const month of ['numeric', 'short', 'long']) for (const day of [undefined, 'numeric'])
          count += new Intl.DateTimeFormat(locale, { era, weekday, year: 'numeric', month, day }).formatToParts(0).length > 1
    show(count)`)
  assert.deepEqual([printed, mock.callCount()], ['[144]\n', 0])
  await printedBy(`new Intl.DateTimeFormat('de-CH', { currency: '${engine}' }).formatToParts(0)`)
  assert.equal(mock.callCount(), 1)
})

test("an ordinary operation does not wait behind other guests' long ones", async (t) => {
  const subtle = Object.getPrototypeOf(crypto.subtle)
  const { deriveBits } = subtle
  const held = []
  let bothHeld
  const areBusy = new Promise((resolve) => (bothHeld = resolve))
  t.mock.method(subtle, 'deriveBits', function (...args) {
    if (args[0].iterations < 1e6) return deriveBits.apply(this, args)
    return new Promise((resolve) => held.push(resolve) === 2 && bothHeld())
  })
  const stretch = (iterations) => `const salt = new Uint8Array(8)
    const password = await crypto.subtle.importKey('raw', salt, 'PBKDF2', false, ['deriveBits'])
    await crypto.subtle.deriveBits({ name: 'PBKDF2', hash: 'SHA-256', salt, iterations: ${iterations} }, password, 256)`
  const long = [printedBy(stretch(5e6)), printedBy(stretch(5e6))]
  await areBusy
  const jwk = generateKeyPairSync('rsa', { modulusLength: 1024 }).privateKey.export({ format: 'jwk' })
  const ordinary = `${stretch(1000)}
    const rsa = { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' }
    const key = await crypto.subtle.importKey('jwk', ${JSON.stringify(jwk)}, rsa, false, ['sign'])
    show((await crypto.subtle.sign(rsa, key, salt)).byteLength)`
  const printed = await printedBy(ordinary, { timeLimit: 10_000 }).catch(String)
  for (const resolve of held) resolve(new ArrayBuffer(32))
  await Promise.all(long)
  assert.equal(printed, '[128]\n')
})
