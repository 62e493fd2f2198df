// The unmodified output of Vite and esbuild.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { cpSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { before, describe, test } from 'node:test'
import * as esbuild from 'esbuild'
import { createLoaderService } from 'loadline'
import { run } from 'loadline/quickjs'
import * as vite from 'vite'
import { loadline, project, repository } from './support/project.js'

const fixture = (name) => join(repository, 'fixtures/applications', name)
const output = project()

async function buildWithVite(name, options) {
  const outDir = output.path(name)
  await vite.build({ root: fixture(name), logLevel: 'error', build: { outDir, emptyOutDir: true, ...options } })
  return outDir
}

async function printed(...args) {
  const { status, stdout, stderr } = await loadline(args)
  assert.equal(status, 0, stderr)
  return stdout
}

async function assertMapsToSource(...place) {
  const { status, stderr } = await loadline(['run', ...place, '0'])
  assert.equal(status, 1)
  assert.match(stderr, /RangeError: A side must be above 0\n\s+at .*src\/area\.ts:5:\d+/)
}

describe('a React Router application that Vite built', () => {
  const paths = ['/', '/about', '/prices']
  const pages = [
    '<p>Welcome</p>',
    '<section class="card">About us</section>',
    '<section class="card"><li>tea: 3</li><li>café: 4</li></section>',
  ]
    .map((page) => `<main><a href="/prices" data-discover="true">Prices</a>${page}</main>\n`)
    .join('')
  let folder
  before(async () => {
    folder = await buildWithVite('router')
  })

  test('renders each route from its folder', async () => {
    assert.equal(await printed('run', folder, ...paths), pages)
  })

  test('renders each route from its archive', async () => {
    await printed('pack', folder, '--out', output.path('router.zip'))
    assert.equal(await printed('run', output.path('router.zip'), ...paths), pages)
  })

  test('renders each route from its executable', async () => {
    const file = output.path('shop.exe')
    await printed('pack', folder, '--executable', '--out', file)
    assert.equal(execFileSync(file, paths, { encoding: 'utf8', timeout: 60_000, cwd: output.root }), pages)
  })

  test('renders each route with a DOM library from a local preload', async () => {
    assert.equal(await printed('run', folder, '--preload', fixture('dom.js'), ...paths), pages)
  })

  test('has a lazy chunk read once, and only when it is imported', async (t) => {
    assert.equal(readdirSync(join(folder, 'assets')).filter((name) => name.endsWith('.css')).length, 2)
    const { path } = project({
      'watch.js': `export default (options, host) => ({
        async resolve(request, parent) {
          const { key, type, body } = await parent.resolve(request)
          return { key, type, body: () => host.saw(key).then(() => body.bytes()) }
        },
      })`,
    })
    const seen = []
    const service = createLoaderService({
      loaders: [path('watch.js'), { use: 'loadline:app', options: { folder } }],
      host: { saw: (key) => void seen.push(key) },
    })
    t.after(() => service.close())
    const lazyFiles = () => seen.flatMap((key) => /\/(about|card|prices)[-.]/.exec(key)?.[1] ?? []).sort()

    await run('loadline://app/', { service, args: ['/'], stdout() {} })
    assert.deepEqual(lazyFiles(), [])
    await run('loadline://app/', { service, args: ['/about', '/about'], stdout() {} })
    assert.deepEqual(lazyFiles(), ['about', 'card'])
  })
})

test("a stack from Vite's minified chunk maps to its source", async () => {
  await assertMapsToSource(await buildWithVite('plain', { sourcemap: true }))
})

test("esbuild's split output runs, and its stacks map to the source", async () => {
  const outdir = output.path('esbuild')
  const options = { bundle: true, splitting: true, format: 'esm', minify: true, sourcemap: true, outdir }
  await esbuild.build({ ...options, entryPoints: [fixture('plain/src/main.ts')] })
  assert.equal(readdirSync(outdir).filter((name) => name.endsWith('.js')).length, 3)
  assert.equal(await printed('run', outdir, '--entry', 'main.js', '3'), 'square 9\n')
  await assertMapsToSource(outdir, '--entry', 'main.js')
})

test("Vite's development server serves TypeScript that imports CSS", async (t) => {
  const { root } = project()
  cpSync(fixture('plain'), root, { recursive: true })
  const server = await vite.createServer({ root, logLevel: 'error', server: { host: '127.0.0.1', port: 0 } })
  t.after(() => server.close())
  await server.listen()
  const [url] = server.resolvedUrls.local
  const { stdout, stderr } = await loadline(['run', url, '3'])
  assert.deepEqual({ stdout, stderr }, { stdout: 'square 9\n', stderr: '' })
  await assertMapsToSource(url)
})

describe('a Vite application with a base, and a file that is small enough to inline', () => {
  const { root, path } = project({
    'index.html': '<script type="module" src="/main.js"></script>',
    'main.js': `const read = async (url) => (await fetch(url)).json()
      const { word } = await import('./lazy.js')
      console.log(word, location.pathname, await read(new URL('./small.json', import.meta.url)))
      console.log(await read(import.meta.env.BASE_URL + 'public.json'), await read('public.json'))`,
    'lazy.js': "import './lazy.css'; export const word = 'lazy'",
    'lazy.css': 'p { color: red }',
    'small.json': '1',
    'public/public.json': '2',
  })
  const settings = { root, base: '/shop/', logLevel: 'error' }
  const origin = ['--origin', 'loadline://app/shop/']
  const expected = 'lazy /shop/ 1\n2 2\n'

  async function assertRuns(place) {
    assert.match((await loadline(['run', place])).stderr, /base \/shop\/: give it --origin loadline:\/\/app\/shop\//)
    assert.equal(await printed('run', place, ...origin), expected)
  }

  test('runs from its build', async () => {
    await vite.build(settings)
    await assertRuns(path('dist'))
    await printed('pack', path('dist'), '--executable', '--out', path('shop.exe'), ...origin)
    assert.equal(execFileSync(path('shop.exe'), { encoding: 'utf8', timeout: 60_000 }), expected)
  })

  test('runs from the development server', async (t) => {
    const server = await vite.createServer({ ...settings, server: { host: '127.0.0.1', port: 0 } })
    t.after(() => server.close())
    await server.listen()
    await assertRuns(server.resolvedUrls.local[0])
  })
})
