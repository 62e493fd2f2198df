import assert from 'node:assert/strict'
import { gunzipSync, gzipSync } from 'node:zlib'
import { test } from './support/engines.js'
import { printedBy, testLikeNode } from './support/like-node.js'

testLikeNode({
  async events() {
    const target = new EventTarget()
    const seen = []
    const log = (name) => (event) => seen.push([name, event.eventPhase, event.target === target])
    const [twice, removed, controller] = [log('twice'), log('removed'), new AbortController()]
    target.addEventListener('a', () => target.removeEventListener('a', removed))
    for (const listener of [twice, twice, removed, { handleEvent: log('object') }])
      target.addEventListener('a', listener)
    target.addEventListener('a', log('once'), { once: true })
    target.addEventListener('a', log('signal'), { signal: controller.signal })
    target.addEventListener('a', (event) => event.preventDefault())
    target.addEventListener('a', (event) => event.stopImmediatePropagation())
    target.addEventListener('a', log('stopped'))
    const event = new CustomEvent('a', { cancelable: true, detail: 0 })
    show(
      target.dispatchEvent(event),
      event.defaultPrevented,
      event.detail,
      event.target === target,
      event.currentTarget,
    )
    controller.abort()
    show(target.dispatchEvent(new Event('a')), new CustomEvent('b').detail, event.isTrusted, Event.AT_TARGET)
    show(
      seen.map(([name]) => name),
      `${event} ${target}`,
      event instanceof Event,
      new MessageEvent('m', { data: 1 }).data,
    )
    await failures(
      () => new Event(),
      () => new Event('a', 1),
      () => target.dispatchEvent({ type: 'a' }),
      () => target.addEventListener('a', 'code'),
    )
  },
  async 'abort signals'() {
    const order = []
    const controller = new AbortController()
    const { signal } = controller
    signal.onabort = () => order.push('replaced')
    signal.addEventListener('abort', (event) => order.push(['listener', event.isTrusted]))
    signal.onabort = () => order.push('handler')
    const combined = AbortSignal.any([new AbortController().signal, signal])
    AbortSignal.any([combined]).addEventListener('abort', () => order.push('of a signal that nothing holds'))
    controller.abort()
    controller.abort('again')
    show(
      order,
      signal.reason.name,
      signal.reason.code,
      combined.reason === signal.reason,
      AbortSignal.abort(null).reason,
    )
    const timed = AbortSignal.timeout(1)
    await new Promise((resolve) => setTimeout(resolve, 30))
    await failures(
      () => timed.throwIfAborted(),
      () => AbortSignal.any([signal]).throwIfAborted(),
      () => AbortSignal.any([1]),
      () => new AbortSignal(),
    )
  },
  async DOMException() {
    const error = new DOMException('gone', 'NotFoundError')
    show(
      `${error}`,
      error.code,
      error instanceof Error,
      Object.keys(error),
      new DOMException().name,
      typeof error.stack,
    )
    show(Object.entries(DOMException), Object.prototype.toString.call(error))
    show(
      ['URLMismatchError', 'InUseAttributeError', 'DataCloneError', 'Other'].map(
        (name) => new DOMException('', name).code,
      ),
    )
    await failures(
      () => atob('*'),
      () => btoa('€'),
      () => btoa(),
    )
  },
  async structuredClone() {
    const buffer = new ArrayBuffer(8, { maxByteLength: 16 })
    const value = {
      views: [new Uint16Array(buffer, 2, 2), new DataView(buffer, 1, 3)],
      sparse: Object.assign([1], { 3: -0, name: 'x' }),
      builtins: [new Date(5), /a/giu, Object(1n), Object('s'), new Set([1]), undefined],
      instance: new (class Point {
        x = 1
      })(),
      get computed() {
        return JSON.parse('{"__proto__":1}')
      },
      [Symbol('left out')]: 1,
    }
    value.map = new Map([[value, value.views]])
    const { views, map, ...rest } = structuredClone(value)
    console.log(rest)
    show(views[0].buffer === views[1].buffer, views[0].byteOffset, views[0].length, views[0].buffer.maxByteLength)
    show([...map][0][0].map === map, [...map][0][1] === views, views[0].buffer === buffer)
    const error = structuredClone(Object.assign(new RangeError('far', { cause: [1] }), { code: 1 }))
    show(error instanceof RangeError, error.message, error.cause, error.code, Object.keys(error))
    const moved = Uint8Array.of(1, 2)
    show(structuredClone(moved, { transfer: [moved.buffer] }), moved.length)
    show(await structuredClone(new Blob(['a'], { type: 'x/y' })).text())
    let list = null
    for (let at = 0; at < 1500; at++) list = { list }
    show(structuredClone(list) !== list)
    await failures(
      () => structuredClone({ method() {} }),
      () => structuredClone([Symbol()]),
      () => structuredClone(new WeakMap()),
      () => structuredClone(Promise.resolve()),
      () => structuredClone(moved.buffer),
      () => structuredClone(),
    )
  },
  async 'message channels'() {
    const { port1, port2 } = new MessageChannel()
    const message = { list: [1] }
    port1.postMessage(message)
    message.list.push(2)
    port1.postMessage('second')
    const got = []
    await new Promise((resolve) => {
      port2.onmessage = (event) => got.push([event.data, event instanceof MessageEvent]) === 2 && resolve()
    })
    show(got, await failure(() => port1.postMessage(() => {})))
    port1.close()
  },
  async 'blobs and forms'() {
    const blob = new Blob(['é', Uint8Array.of(0, 65, 66).subarray(1), new Blob(['c']), 1], { type: 'Text/Plain' })
    show(blob.size, blob.type, await blob.text(), await blob.slice(-3, -1, 'a/b').arrayBuffer(), blob.slice(9).size)
    for await (const chunk of new Blob(['abc']).stream()) show(chunk)
    const form = new FormData()
    form.append('a', 1)
    form.append('fi"le', new File([Uint8Array.of(255, 13, 10)], 'ñ.bin', { type: 'x/y', lastModified: 5 }))
    form.append('a', 'two\nlines')
    form.append('blob', blob)
    form.set('b', blob, 'named')
    show(form.getAll('a'), form.get('none'), form.has('b'), [...form.keys()], form.get('fi"le').lastModified)
    for (const [name, value] of await new Response(form).formData()) {
      show(name, typeof value === 'string' ? value : [value.name, value.type, await value.arrayBuffer()])
    }
    show([...(await new Response(new URLSearchParams('a=%E2%82%AC&b')).formData())])
    await failures(
      () => new Blob('text'),
      () => new File([]),
      () => form.append('a', 'text', 'name'),
      () => new Response('a=1').formData(),
    )
  },
  async headers() {
    const headers = new Headers([
      ['B', ' 1 '],
      ['Set-Cookie', 'x=1'],
      ['a', 2],
      ['b', 3],
      ['set-cookie', 'y=2'],
    ])
    show([...headers], headers.get('b'), headers.get('none'), headers.getSetCookie(), [...new Headers(headers).keys()])
    headers.set('B', 'é')
    headers.delete('SET-cookie')
    headers.forEach((value, name) => void show(name, value))
    await failures(
      () => headers.set('a b', '1'),
      () => headers.append('a', '1\n2'),
      () => headers.set('a', '€'),
      () => headers.get(''),
      () => new Headers([['a']]),
      () => new Headers(null),
      () => Response.error().headers.set('a', '1'),
    )
  },
  async 'requests and responses'() {
    const url = 'https://example.com/a b?c#d'
    const controller = new AbortController()
    const first = new Request(url, { method: 'post', body: '{"a":1}', signal: controller.signal, redirect: 'manual' })
    const [copy, second] = [first.clone(), new Request(first, { method: 'PATCH', headers: { a: 1 } })]
    controller.abort('why')
    for (const each of [copy, second]) {
      show(each.url, each.method, [...each.headers], each.redirect, each.mode, each.signal.reason, await each.json())
    }
    show(first.bodyUsed, new Request(url).body, `${first}`, await new Request(url).text())
    const stream = () => new Blob(['\uFEFFstream']).stream()
    for (const body of ['é\ud800', Uint8Array.of(65), new Blob(['b'], { type: 'a/b' }), stream(), null, '', 5, {}]) {
      const response = new Response(body, { status: 201, statusText: 'Made' })
      const blob = await response.clone().blob()
      show(
        [...response.headers],
        response.ok,
        response.type,
        blob.type,
        blob.size,
        await response.text(),
        response.bodyUsed,
      )
    }
    const read = new Response('abc')
    const reader = read.body.getReader({ mode: 'byob' })
    show(Object.is(read.body, read.body), read.bodyUsed, (await reader.read(new Uint8Array(2))).value, read.bodyUsed)
    const json = Response.json([1], { status: 404, headers: { a: 'b' } })
    show([...json.headers], json.ok, await json.text(), json.body.locked, [...Response.redirect(url, 307).headers])
    show(await new (class extends Response {})('sub').text(), Response.error().status)
    await failures(
      () => read.text(),
      () => json.clone(),
      () => new Request('/relative'),
      () => new Request('https://user:secret@example.com'),
      () => new Request(url, { body: 'a' }),
      () => new Request(url, { method: 'TRACE' }),
      () => new Request(url, { method: 'PUT', body: stream() }),
      () => new Request(url, { redirect: 'never' }),
      () => new Request(first),
      () => new Response('', { status: 204 }),
      () => new Response('', { status: 99 }),
      () => new Response('{').json(),
      () => Response.json(undefined),
      () => Response.redirect(url, 200),
      () => new Response(ReadableStream.from(['text'])).text(),
    )
  },
  async streams() {
    const all = async (stream) => {
      const chunks = []
      for await (const chunk of stream) chunks.push(chunk)
      return chunks
    }
    const doubling = new TransformStream({ transform: (chunk, controller) => controller.enqueue(chunk * 2) })
    const [left, right] = ReadableStream.from([1, 2]).pipeThrough(doubling).tee()
    await left.pipeTo(
      new WritableStream({ write: (chunk) => show(chunk) }, new CountQueuingStrategy({ highWaterMark: 1 })),
    )
    show(await all(right), `${left}`, ReadableStream.name)
    show(await all(ReadableStream.from(['a\ud83d', '\ude00', '\ud83d']).pipeThrough(new TextEncoderStream())))
    const bytes = [0xe2, 0x82, 0xac, 0x41, 0xe2].map((byte) => Uint8Array.of(byte))
    show(
      await all(ReadableStream.from(bytes).pipeThrough(new TextDecoderStream())),
      new TextDecoderStream('l1').encoding,
    )
    const text = Array.from({ length: 9000 }, (_, at) => at).join()
    const through = (body, stream) => new Response(new Response(body).body.pipeThrough(stream))
    for (const format of ['gzip', 'deflate', 'deflate-raw']) {
      const packed = await through(text, new CompressionStream(format)).arrayBuffer()
      show(
        packed.byteLength < text.length / 2,
        (await through(packed, new DecompressionStream(format)).text()) === text,
      )
      show((await failure(() => through(packed.slice(0, -3), new DecompressionStream(format)).text())) === 'no failure')
    }
    await failures(
      () => new CompressionStream('zip'),
      () => new ReadableStream().pipeTo(new WritableStream(), { signal: AbortSignal.abort() }),
      () => all(ReadableStream.from(bytes).pipeThrough(new TextDecoderStream('utf-8', { fatal: true }))),
    )
  },
  async performance() {
    performance.mark('a', { startTime: 2, detail: 'd' })
    performance.mark('b', { startTime: 7 })
    const entries = [performance.measure('m', 'a', 'b'), performance.measure('n', { end: 'b', duration: 1 })]
    performance.clearMarks('b')
    for (const each of [...entries, ...performance.getEntriesByType('mark')]) {
      show(each.name, each.entryType, each.startTime, each.duration, each.detail)
    }
    show(
      performance.dispatchEvent(new Event('a')),
      Math.abs(performance.timeOrigin + performance.now() - Date.now()) < 5000,
    )
    show(await failure(() => performance.measure('m', 'b')))
  },
})

// Node 20 lacks these, or departs from the standard.
test('a guest has the rest of the Minimum Common API', async () => {
  const printed = await printedBy(`
    const order = []
    const target = new EventTarget()
    target.addEventListener('a', (event) => order.push(event.currentTarget === target, event.eventPhase))
    target.addEventListener('a', (event) => { order.push('capture'); event.preventDefault() }, { capture: true, passive: true })
    show(target.dispatchEvent(new Event('a', { cancelable: true })), order)
    const controller = new AbortController()
    controller.signal.onabort = () => show(combined.aborted)
    const combined = AbortSignal.any([controller.signal])
    controller.abort()
    show(self === globalThis, navigator.userAgent, new ErrorEvent('error', { lineno: 2 }).lineno)
    show(new URLPattern({ pathname: '/u/:id' }).exec('https://example.com/u/7').pathname.groups)
    show(structuredClone(new DOMException('a', 'AbortError')).code, structuredClone(new File([], 'f')).name)
    show(await failure(() => structuredClone(new URL('a:b'))), await failure(() => structuredClone(new Headers())))
    console.log(new Blob(['a']), new Headers({ a: 1 }), new AbortController())`)
  assert.deepEqual(printed.trim().split('\n'), [
    '[true,["capture",true,2]]',
    '[true]',
    '[true,"loadline",2]',
    '[{"id":"7"}]',
    '[20,"f"]',
    '["DOM DataCloneError","DOM DataCloneError"]',
    "Blob { size: 1, type: '' } Headers { a: '1' } AbortController { signal: AbortSignal { aborted: false } }",
  ])
})

test("a listener's error, and one that is reported, fail the run", async () => {
  await assert.rejects(printedBy('reportError(new RangeError("told"))'), /told/)
  const source = `const target = new EventTarget()
    target.addEventListener('a', () => { throw new DOMException('heard', 'AbortError') })
    target.dispatchEvent(new Event('a'))`
  await assert.rejects(printedBy(source), { name: 'AbortError', message: 'heard' })
})

test("a guest's gzip is zlib's, and damage to it is found", async () => {
  const printed = await printedBy(`
    const through = (bytes, stream) => new Response(new Blob([bytes]).stream().pipeThrough(stream))
    const packed = Uint8Array.of(${gzipSync('from the host').join()})
    const unpack = (bytes) => through(bytes, new DecompressionStream('gzip')).text()
    const made = await through('from the guest', new CompressionStream('gzip')).bytes()
    show([...made], await unpack(packed), await failure(() => unpack(packed.with(-5, 0))), await failure(() => unpack(Uint8Array.of(...packed, 1))))`)
  const [made, ...rest] = JSON.parse(printed)
  assert.deepEqual(
    [`${gunzipSync(Buffer.from(made))}`, ...rest],
    ['from the guest', 'from the host', 'TypeError', 'TypeError'],
  )
})

test('the web platform works after a program has replaced its globals', async () => {
  const printed = await printedBy(`
    const response = Response
    for (const name of ['Headers', 'Blob', 'TextEncoder', 'TextDecoder', 'URL', 'ReadableStream', 'Response']) globalThis[name] = null
    show(await (await new response(new response('é').body).blob()).text())`)
  assert.equal(printed, '["é"]\n')
})
