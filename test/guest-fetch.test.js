import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { test as testOnce } from 'node:test'
import { gzipSync } from 'node:zlib'
import { createSandbox } from 'loadline/quickjs'
import { test } from './support/engines.js'
import { calling, printedBy, printedByNode } from './support/like-node.js'
import { project } from './support/project.js'

const MiB = 1024 * 1024

async function listen() {
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, origin)
    const { method, headers } = request
    const body = await text(request)
    if (pathname === '/stall') return server.emit('stalled', response)
    if (pathname === '/loop') response.writeHead(302, { location: '/loop' }).end()
    else if (pathname === '/move')
      response.writeHead(+searchParams.get('status'), { location: searchParams.get('to') }).end()
    else if (pathname === '/empty') response.writeHead(204).end()
    else if (pathname === '/zeros') {
      response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(Buffer.alloc(+searchParams.get('size'))))
    } else {
      response.writeHead(418, 'Teapot', { 'set-cookie': ['a=1', 'b=2'] })
      response.end(JSON.stringify([method, headers['content-type'], headers.authorization, body]))
    }
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  server.unref().on('connection', (socket) => socket.unref())
  const origin = `http://127.0.0.1:${server.address().port}`
  return { server, origin }
}

const [{ server, origin }, other] = await Promise.all([listen(), listen()])

test("with the host's fetch, a guest gets what Node gets", async () => {
  async function program(origin, otherOrigin, integrity) {
    async function report(path, init) {
      const response = await fetch(`${origin}${path}`, init)
      const { status, statusText, url, redirected, headers, body } = response
      show(status, statusText, url, redirected, headers.getSetCookie(), body === null, await response.text())
    }
    await report('/a b#part')
    await report('/empty')
    await report('/zeros?size=3', { integrity })
    await report('/', { method: 'HEAD' })
    await report('/', { method: 'POST' })
    await report('/', { method: 'PUT', body: new Blob(['é\0']).stream(), duplex: 'half' })
    const post = { method: 'POST', body: new URLSearchParams('a=€'), headers: { authorization: 'secret' } }
    for (const status of [302, 303, 307]) await report(`/move?status=${status}&to=/`, post)
    await report(`/move?status=308&to=${otherOrigin}/`, post)
    await report('/loop', { redirect: 'manual' })
    const ownFile = import.meta.url
    const data = await fetch('data:text/x;base64,AP8=')
    show(data.headers.get('content-type'), await data.arrayBuffer())
    await failures(
      () => fetch(`${origin}/loop`),
      () => fetch(`${origin}/move?status=302&to=/`, { redirect: 'error' }),
      () => fetch(`${origin}/move?status=302&to=data:,a`),
      () => fetch(`${origin}/zeros?size=4`, { integrity }),
      () => fetch(`${origin}/stall`, { signal: AbortSignal.timeout(20) }),
      () => fetch(origin, { signal: AbortSignal.abort() }),
      () => fetch(ownFile),
      () => fetch('/relative'),
      () => data.headers.set('a', 'b'),
    )
  }
  const integrity = `sha256-wrong sha384-${createHash('sha384').update(Buffer.alloc(3)).digest('base64')}`
  const source = calling(`program: ${program}`, origin, other.origin, integrity)
  assert.deepEqual((await printedBy(source, { fetch })).split('\n'), (await printedByNode(source)).split('\n'))
})

test("the host's fetch is asked about each redirect, and about nothing but HTTP", async () => {
  const asked = []
  function onlyOwn(request) {
    asked.push(request.url)
    if (!request.url.startsWith(`${origin}/`)) throw new Error('not allowed')
    return fetch(request)
  }
  const moved = `${origin}/move?status=302&to=${other.origin}/`
  const printed = await printedBy(
    `for (const url of ['${moved}', import.meta.url]) await fetch(url).catch((error) => console.log(\`\${error}\`))`,
    { fetch: onlyOwn },
  )
  assert.deepEqual(asked, [moved, `${other.origin}/`])
  assert.match(printed, /^TypeError: Cannot fetch http.*: not allowed\nTypeError: Cannot fetch file.*: only http:/)
})

test('a fetch option that is no function, or gives no response, is named', async () => {
  await assert.rejects(printedBy('', { fetch: true }), { code: 'ERR_INVALID_ARG_VALUE', message: /fetch/ })
  await assert.rejects(printedBy(`await fetch('${origin}')`, { fetch() {} }), /the host's fetch gave no Response/)
})

test('a request is closed when its guest ends', async () => {
  const controller = new AbortController()
  const running = printedBy(`await fetch('${origin}/stall')`, { fetch, signal: controller.signal })
  const [response] = await once(server, 'stalled')
  controller.abort(new Error('enough'))
  await Promise.all([assert.rejects(running, /enough/), once(response, 'close')])
})

test('only so many requests are under way, and an aborted one holds nothing up', async () => {
  let asked = 0
  const printed = await printedBy(
    `const controller = new AbortController()
    const all = Array.from({ length: 100 }, () => failure(() => fetch('${origin}', { signal: controller.signal })))
    await crypto.subtle.digest('SHA-1', new Uint8Array())
    controller.abort()
    show([...new Set(await Promise.all(all))])`,
    { fetch: () => new Promise(() => asked++) },
  )
  assert.deepEqual([printed, asked], ['[["DOM AbortError"]]\n', 16])
})

test('responses count against the memory limit, as they are after decompression', async () => {
  const options = { fetch, memoryLimit: 16 * MiB }
  const read = (size) => `await (await fetch('${origin}/zeros?size=${size}')).arrayBuffer()`
  assert.equal(await printedBy(`for (let n = 0; n < 20; n++) ${read(MiB)}; show(1)`, options), '[1]\n')
  await assert.rejects(printedBy(`try { ${read(20 * MiB)} } catch {}`, options), {
    code: 'ERR_LIMIT_EXCEEDED',
    message: /keep a response/,
  })
})

test('requests that were aborted while they waited cost nothing', async () => {
  const source = `const stalled = new AbortController()
    for (let n = 0; n < 16; n++) fetch('${origin}', { signal: stalled.signal }).catch(() => {})
    for (let n = 0; n < 60; n++) {
      const controller = new AbortController()
      const request = failure(() => fetch('${origin}', { method: 'PUT', body: 'x'.repeat(2e5), signal: controller.signal }))
      await new Promise(setImmediate)
      controller.abort()
      await request
    }
    stalled.abort()
    show('done')`
  assert.equal(await printedBy(source, { fetch: () => new Promise(() => {}), memoryLimit: 16 * MiB }), '["done"]\n')
})

testOnce('a fork has the objects and the requests of its origin, also once that is closed', async (t) => {
  const { path } = project({
    'plugin.js': `const hmac = { name: 'HMAC', hash: 'SHA-256' }
      const key = await crypto.subtle.generateKey(hmac, false, ['sign'])
      const format = new Intl.NumberFormat('de').format
      const reader = ReadableStream.from([1, 2]).getReader()
      let reply
      export const start = () => void (reply = fetch('https://a.test/').then((response) => response.text()))
      export const finish = () => reply
      export const use = async () =>
        [await crypto.subtle.sign(hmac, key, new Uint8Array()), format(0.5), (await reader.read()).value]`,
  })
  let respond
  const sandbox = await createSandbox(path('plugin.js'), {
    fetch: () =>
      new Promise((resolve) => {
        respond = resolve
      }),
  })
  await sandbox.call('start')
  const fork = await sandbox.fork()
  t.after(() => fork.close())
  const used = await sandbox.call('use')
  await sandbox.close()
  respond(new Response('late'))
  assert.deepEqual([await fork.call('use'), await fork.call('finish')], [[used[0], '0,5', 1], 'late'])
})
