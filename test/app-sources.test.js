// One table of cases, which every source must answer in the same words.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { test } from 'node:test'
import { transformSync } from 'esbuild'
import { createLoaderService } from 'loadline'
import { sources } from './support/app-sources.js'

const own = (path) => ({ value: `loadline://app/${path}` })
const denied = (message) => ({ code: 'ERR_IMPORT_DENIED', message })
const missing = (message = /has no file/) => ({ code: 'ERR_MODULE_NOT_FOUND', message })

/** A specifier that /assets/main.js imports, what comes of it, and the import's type attribute. */
const cases = [
  ['./chunk.js', own('assets/chunk.js')],
  ['../vendor/x.js', own('vendor/x.js')],
  ['/vendor/x.js', own('vendor/x.js')],
  ['loadline://app/assets/./../vendor//x.js', own('vendor/x.js')],
  ['LOADLINE://APP/vendor/%78.js', own('vendor/x.js')],
  ['./chunk.js?t=1', own('assets/chunk.js?t=1')],
  ['./chunk.js#part', own('assets/chunk.js')],
  ['./chunk.js#part?t=1', own('assets/chunk.js')],
  ['./chunk.js?from=https://host/../../../.env#x', own('assets/chunk.js?from=https://host/../../../.env')],
  ['./relay.js?a=/b/c', own('assets/chunk.js')],
  ['./caf%C3%A9%20100%25%23.js', own('assets/caf%C3%A9%20100%25%23.js')],
  ['./café 100%25%23.js', own('assets/caf%C3%A9%20100%25%23.js')],
  ['./[id].js', own('assets/[id].js')],
  ['/data.json', { value: [1, 2] }, 'json'],
  ['/style.css', { value: 'p {}' }, 'text'],
  ['/empty.txt', { value: '' }, 'text'],
  ['/style.css', { value: { 0: 112, 1: 32, 2: 123, 3: 125 } }, 'bytes'],
  ['data:text/javascript,export default 1', { value: 1 }],
  ['/style.css', { code: 'ERR_UNKNOWN_FILE_EXTENSION', message: /style\.css/ }],
  ['/source.ts', { code: 'ERR_UNKNOWN_FILE_EXTENSION', message: /source\.ts/ }],
  ['./100%.js', { code: 'ERR_INVALID_MODULE_SPECIFIER', message: /%25/ }],
  ['./absent.js', missing()],
  ['./absent.txt', missing(), 'text'],
  ['./chunk', missing()],
  ['./chunk.js/', missing()],
  ['./chunk.js/x.js', missing()],
  ['/vendor', missing()],
  ['/', missing()],
  ['react', missing(/bare specifier.*bundler or an import map/)],
  ['https://example.invalid/x.js', denied(/remote/)],
  ['//example.invalid/x.js', denied(/remote/)],
  ['node:fs', denied(/builtin/)],
  ['file:///x.js', denied(/outside the application's origin/)],
  ['loadline://app.other/x.js', denied(/outside the application's origin/)],
  ['data:text/javascript,import "file:///x.js"', denied(/outside the application's origin/)],
  ['../../vendor/x.js', denied(/outside the application's root/)],
  ['/../vendor/x.js', denied(/outside the application's root/)],
  ['./%2e%2E/.%2e/vendor/x.js', denied(/outside the application's root/)],
  ['loadline://app/../vendor/x.js', denied(/outside the application's root/)],
  ['./..%2f..%2fx.js', denied(/encoded slash/)],
  ['..\\..\\x.js', denied(/backslash/)],
  ['./..%5c..%5cx.js', denied(/backslash/)],
  ['./chunk.js%00', denied(/null/)],
  ['/.env', denied(/never loaded/), 'text'],
  ['/%2Eenv?raw', denied(/never loaded/), 'text'],
  ['/.git/config', denied(/never loaded/), 'text'],
  ['/absent.pem', denied(/never loaded/), 'bytes'],
]

const ownUrl = 'export default import.meta.url'
const minified = transformSync('type N = number\n\nexport function fail(n: N) {\n  throw new Error("no " + n)\n}\n', {
  loader: 'ts',
  minify: true,
  sourcemap: true,
  sourcefile: '../src/fail.ts',
})

const files = {
  'index.html': '<!doctype html><script type="module" crossorigin src="/assets/main.js"></script>',
  'assets/main.js': `
    const print = (value) => console.log(JSON.stringify(value))
    print([import.meta.url, import.meta.main])
    for (const [specifier, type] of ${JSON.stringify(cases.map(([specifier, , type]) => [specifier, type]))}) {
      await (type ? import(specifier, { with: { type } }) : import(specifier)).then(
        (module) => print({ value: module.default }),
        ({ code, message }) => print({ code, message }),
      )
    }
    const { fail } = await import('./fail.js')
    fail(1)`,
  'assets/fail.js': `${minified.code}//# sourceMappingURL=fail.js.map\n`,
  'assets/fail.js.map': minified.map,
  'assets/chunk.js': ownUrl,
  'assets/relay.js': "export { default } from './chunk.js'",
  'assets/café 100%#.js': ownUrl,
  'assets/[id].js': ownUrl,
  'vendor/x.js': `\ufeff${ownUrl}\r\n`,
  'data.json': '[1, 2]',
  'style.css': 'p {}',
  'empty.txt': '',
  'source.ts': 'export default 1 as number',
  'package.json': '{ "type": "commonjs", "loadline": { "loaders": ["./absent-loader.js"] } }',
  '.env': 'TOKEN=1',
  '.git/config': '[core]',
}

let first
for (const [name, run] of Object.entries(sources)) {
  test(`the table holds for the source: ${name}`, async (t) => {
    const { status, stdout, stderr } = await run(files, t)
    const [main, ...outcomes] = stdout.split('\n').filter(Boolean).map(JSON.parse)
    assert.deepEqual(main, ['loadline://app/assets/main.js', true], stderr)
    for (const [index, [specifier, expected]] of cases.entries()) {
      const outcome = outcomes[index]
      const about = `${specifier} gave ${JSON.stringify(outcome)}`
      if ('value' in expected) assert.deepEqual(outcome, expected, about)
      else assert.ok(outcome.code === expected.code && expected.message.test(outcome.message), about)
    }
    assert.equal(status, 1)
    assert.match(stderr, /Error: no 1\n.*loadline:\/\/app\/src\/fail\.ts:4:\d+/)
    first ??= { stdout, stderr }
    assert.deepEqual({ stdout, stderr }, first)
  })
}

test("an import and a require that share a server's 404 each get their own code", async (t) => {
  const server = createServer((_request, response) => setTimeout(() => response.writeHead(404).end(), 100))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const options = { server: `http://127.0.0.1:${server.address().port}/` }
  const service = createLoaderService({ loaders: [{ use: 'loadline:app', options }] })
  t.after(() => service.close().then(() => server.close()))
  const request = { referrer: 'loadline://app/main.js', specifier: './absent.js' }
  const codes = ['require', 'import'].map((kind) => service.resolve({ ...request, kind }).catch(({ code }) => code))
  assert.deepEqual(await Promise.all(codes), ['MODULE_NOT_FOUND', 'ERR_MODULE_NOT_FOUND'])
})
