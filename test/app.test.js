import assert from 'node:assert/strict'
import { chmodSync, symlinkSync, truncateSync } from 'node:fs'
import { test } from 'node:test'
import { limits } from 'loadline/loader'
import { run } from 'loadline/quickjs'
import { appService, folderOf, listen } from './support/app-sources.js'
import { loadline, project } from './support/project.js'
import { host, loader } from './support/service.js'

async function output(files, options) {
  let printed = ''
  const loaders = [{ use: 'loadline:app', options: { files } }]
  await run('loadline://app/', { loaders, stdout: (text) => (printed += text), ...options })
  return printed
}

const logUrl = 'console.log(import.meta.url)'

test("the page's module scripts run in order, and no others", async () => {
  const page = `\ufeff<!doctype html><base href="/js/">\r
    <script type="module" src="/@vite/client"></script>
    <!-- <script type="module" src="no.js"></script> -->
    <template><script type="module" src="no.js"></script></template>
    <noscript><script type="module" src="no.js"></script></noscript>
    <script src="no.js"></script>
    <SCRIPT TYPE=Module SRC='a.js?x=1&amp;y=2'></SCRIPT>
    <script type="module">${logUrl}; console.log(/:(\\d+):\\d+/.exec(new Error().stack)[1], 1 < 2)</script>
    <body><div><script type="module" src="../b.js"></script></div>`
  assert.equal(
    await output({ 'index.html': page, 'js/a.js': logUrl, 'b.js': logUrl }),
    'loadline://app/js/a.js?x=1&y=2\nloadline://app/index.html?inline-script=1\n8 true\nloadline://app/b.js\n',
  )
})

test("an inline script imports from the page's <base>", async () => {
  const files = (base) => ({
    'index.html': `<base href="${base}"><script type="module">import './a.js'; import '/b.js'</script>`,
    ...Object.fromEntries(['a.js', 'b.js', 'js/a.js'].map((name) => [name, logUrl])),
  })
  assert.equal(await output(files('js/')), 'loadline://app/js/a.js\nloadline://app/b.js\n')
  await assert.rejects(output(files('https://example.invalid/')), { code: 'ERR_IMPORT_DENIED' })
})

test('a page that gives no entry says so', async () => {
  await assert.rejects(output({}), /has no index\.html.*--entry/)
  await assert.rejects(output({ 'index.html': '<p>' }), /has no <script type="module">.*--entry/)
  const remote = '<script type="module" src="https://example.invalid/a.js"></script>'
  await assert.rejects(output({ 'index.html': remote }), { code: 'ERR_IMPORT_DENIED' })
})

test('files may be a Map with bytes, and host: modules reach the host', async () => {
  const files = new Map([
    ['/index.html', Buffer.from('<script type="module" src="main.js"></script>')],
    ['./main.js', new TextEncoder().encode("import { n } from 'host:numbers'; console.log(n)").buffer],
  ])
  assert.equal(await output(files, { modules: { 'host:numbers': { n: 7 } } }), '7\n')
})

test('code that an application makes cannot reach the root of the service', async () => {
  const { root, url } = project({ 'private.js': 'export {}', 'private.cjs': '' })
  const main = `
    const report = (importing) => importing.then(() => console.log('loaded'), (error) => console.log(error.code))
    await report(new Function('name', 'return import(name)')(${JSON.stringify(url('private.js'))}))
    await report(new Function('return import("./private.js")')())
    await report(import('./require.cjs'))`
  const forged = `module.id = module.filename = ${JSON.stringify(url('x.cjs'))}; module.require('./private.cjs')`
  const files = { 'index.html': `<script type="module">${main}</script>`, 'require.cjs': forged }
  assert.equal(await output(files, { root }), 'ERR_IMPORT_DENIED\nERR_MODULE_NOT_FOUND\nMODULE_NOT_FOUND\n')
})

test('wrong options are named', async (t) => {
  for (const [options, message] of [
    [{}, /exactly one of.*have none/],
    [{ folder: '.', files: {} }, /have folder, files/],
    [{ folder: 'absent-folder' }, /no folder.*absent-folder/],
    [{ archive: 'absent.zip' }, /no archive.*absent\.zip/],
    [{ asset: 'app' }, /not a single executable/],
    [{ server: 'localhost:5173' }, /http: or https: URL/],
    [{ files: { 'a.js': 1 } }, /'a\.js' in files must be a string or bytes/],
    [{ files: { 'a.js': '', '/a.js': '' } }, /twice/],
    [{ files: {}, origin: 'loadline://app/../' }, /origin must be/],
  ]) {
    await assert.rejects(appService(t, options).ask('./a.js'), message)
  }
})

test('the command takes --entry and --origin, and asks --loader first', async () => {
  const folder = folderOf({ 'a b#.js': `import name from 'react'; console.log(name, import.meta.url)` })
  const { path } = project({
    'react.mjs': loader(`return specifier === 'react' ? js('x:react', 'export default "r"') : parent.resolve(request)`),
  })
  const flags = ['--entry', './a b#.js', '--origin', 'shop://till', '--loader', path('react.mjs')]
  for (const engine of ['quickjs', 'node']) {
    const { stdout, stderr } = await loadline(['run', folder, ...flags, '--engine', engine])
    assert.equal(stdout, 'r shop://till/a%20b%23.js\n', stderr)
  }
  assert.equal((await loadline(['run', path('react.mjs'), '--entry', 'a.js'])).status, 2)
})

test("a folder's links stay inside it, whatever is at their end", async (t) => {
  const { path } = project({ 'outside.js': '', 'app/real/a.js': 'a', 'app/.env': 'TOKEN=1' })
  const links = {
    near: 'real',
    absolute: path('app/real'),
    up: '..',
    out: path('outside.js'),
    gone: '../no',
    env: '.env',
  }
  for (const [name, target] of Object.entries({ ...links, loop: 'loop' })) symlinkSync(target, path(`app/${name}`))
  const { ask, read } = appService(t, { folder: path('app') })
  assert.equal((await ask('./near/a.js')).key, 'loadline://app/near/a.js')
  assert.equal(await read('./absolute/a.js'), 'a')
  for (const specifier of ['./up/outside.js', './up/absent.js', './out', './gone', './env']) {
    await assert.rejects(read(specifier), { code: 'ERR_IMPORT_DENIED' }, specifier)
  }
  await assert.rejects(read('./loop'), { code: 'ELOOP' })
})

test('a file that is too large is refused, and one that appears is found', async (t) => {
  const { root, path, write } = project({ 'huge.bin': '' })
  truncateSync(path('huge.bin'), limits.bodySize + 1)
  const { read } = appService(t, { folder: root })
  await assert.rejects(read('./huge.bin'), { code: 'ERR_LIMIT_EXCEEDED' })
  await assert.rejects(read('./late.js'), { code: 'ERR_MODULE_NOT_FOUND' })
  write('late.js', 'late')
  assert.equal(await read('./late.js'), 'late')
})

test('a permission error is not a missing file', { skip: !process.getuid }, async (t) => {
  const { root, path } = project({ 'open.js': '', 'a.js': '', 'closed/b.js': '' })
  chmodSync(root, 0o755)
  for (const name of ['a.js', 'closed']) chmodSync(path(name), 0)
  t.after(() => chmodSync(path('closed'), 0o755))
  const { stdout, stderr } = await host(
    {},
    `const service = createLoaderService({ loaders: [{ use: 'loadline:app', options: { folder: ${JSON.stringify(root)} } }] })
    const ask = (specifier) => service.resolve({ referrer: null, specifier })
    await ask('/open.js')
    // Permissions do not hold for the superuser.
    if (process.getuid() === 0) process.setuid(65534)
    for (const name of ['/a.js', '/closed/b.js']) await ask(name).catch((error) => console.log(error.code))`,
  )
  assert.equal(stdout, 'EACCES\nEACCES\n', stderr)
})

const script = { 'content-type': 'application/javascript' }

test('a server gets the query, once for each module, and decides the type', async (t) => {
  const asked = []
  const server = await listen(t, ({ url }, response) => {
    asked.push(url)
    response.writeHead(200, script).end('export {}')
  })
  const { service, ask } = appService(t, { server: `${server}/base` })
  assert.equal((await ask('./a.css?v=1/2#x')).type, 'text/javascript')
  await service.resolve({ referrer: 'loadline://app/b.js', specifier: '/a.css?v=1/2' })
  await ask('/@id/a:b.ts')
  await assert.rejects(ask('./.env?raw'), { code: 'ERR_IMPORT_DENIED' })
  assert.deepEqual(asked, ['/base/index.html', '/base/a.css?v=1/2', '/base/@id/a:b.ts'])
})

test("a server's redirects and failures are told apart", async (t) => {
  let strays = 0
  const other = await listen(t, (_, response) => response.end(String(++strays)))
  const redirect = (location) => (response) => response.writeHead(302, { location }).end()
  const routes = {
    '/index.html': (response) => response.writeHead(403).end(),
    '/new/a.js?v=2': (response) => response.writeHead(200, script).end(),
    '/old.js': redirect('/new/a.js?v=2'),
    '/away.js': redirect(`${other}/a.js`),
    '/secret.js': redirect('/.env'),
    '/loop.js': redirect('/loop.js'),
    '/closed.js': (response) => response.writeHead(403).end(),
    '/broken.js': (response) => response.writeHead(500).end(),
    '/fallback.js': (response) => response.writeHead(200, { 'content-type': 'text/html' }).end('<p>'),
    '/huge.js': (response) => response.writeHead(200, { 'content-length': limits.bodySize + 1 }).write('x'),
    '/cut.js': (response) => response.writeHead(200, { 'content-length': 9 }).write('x', () => response.destroy()),
    '/stalled.js': (response) => response.writeHead(200, script).write('x'),
  }
  const server = await listen(t, ({ url }, response) => routes[url](response))
  const { ask } = appService(t, { server })
  assert.equal((await ask('./old.js')).key, 'loadline://app/new/a.js?v=2')
  for (const [name, code] of Object.entries({
    away: 'ERR_IMPORT_DENIED',
    secret: 'ERR_IMPORT_DENIED',
    loop: 'ERR_APP_SERVER',
    closed: 'EACCES',
    broken: 'ERR_APP_SERVER',
    fallback: 'ERR_MODULE_NOT_FOUND',
    huge: 'ERR_LIMIT_EXCEEDED',
    cut: 'ERR_APP_SERVER',
  })) {
    await assert.rejects(ask(`./${name}.js`), { code }, name)
  }
  assert.equal(strays, 0)
  await assert.rejects(appService(t, { server, timeout: 100 }).ask('./stalled.js'), /within 100 ms/)
})

test('a server is never asked to start an editor', async (t) => {
  const asked = []
  const server = await listen(t, ({ url }, response) => response.end(String(asked.push(url))))
  const { read } = appService(t, { server })
  for (const name of ['/__open-in-editor?file=a.js', '/shop/__OPEN-in-editor/', '/%5F_open-in-editor']) {
    await assert.rejects(read(name), { code: 'ERR_IMPORT_DENIED' })
  }
  assert.deepEqual(asked, ['/index.html'])
})

test("Node runs the page's module scripts", async () => {
  const tag = (name) => `<script type="module" src="${name}"></script>`
  for (const names of [['a.js'], ['a.js', 'b.js']]) {
    const folder = folderOf({ 'index.html': names.map(tag).join(''), 'a.js': logUrl, 'b.js': logUrl })
    const { stdout, stderr } = await loadline(['run', folder, '--engine', 'node'])
    assert.equal(stdout, names.map((name) => `loadline://app/${name}\n`).join(''), stderr)
  }
})

test("an origin's path is the application's root", async (t) => {
  const { service } = appService(t, { files: { 'a.js': '' }, origin: 'loadline://app/Shop/v1' })
  const root = 'loadline://app/Shop/v1/'
  const ask = (specifier) => service.resolve({ referrer: `${root}js/main.js`, specifier })
  for (const name of ['../a.js', '/Shop/v1/a.js', 'LOADLINE://APP/Shop/v1/a.js']) {
    assert.equal((await ask(name)).key, `${root}a.js`)
  }
  for (const name of ['/a.js', '../../a.js', '/Shop/v1/../a.js', '/Shop/v12/a.js', 'loadline://app/shop/v1/a.js']) {
    await assert.rejects(ask(name), { code: 'ERR_IMPORT_DENIED' }, name)
  }
})

test("--entry and --preload are paths from the root, under an origin's path", async () => {
  const folder = folderOf({ 'a.js': logUrl, 'b.js': logUrl, 'js/c.js': "console.log((await fetch('a.js')).url)" })
  const flags = ['--origin', 'loadline://app/shop', '--preload', '/a.js', '--preload', './b.js', '--entry', 'js/c.js']
  const { stdout, stderr } = await loadline(['run', folder, ...flags])
  assert.equal(stdout, ['a', 'b', 'a'].map((name) => `loadline://app/shop/${name}.js\n`).join(''), stderr)
})

test("the page's parser is loaded as one file", async () => {
  const { path } = project({
    'spy.mjs': loader(`const result = await parent.resolve(request)
      const { cache } = process.getBuiltinModule('node:module').createRequire(import.meta.url)
      return js(result.key, 'console.log(' + Object.keys(cache).filter((name) => /parse5|entities/.test(name)).length + ')')`),
  })
  const folder = folderOf({ 'index.html': '<script type="module">;</script>' })
  const { stdout, stderr } = await loadline(['run', folder, '--loader', path('spy.mjs')])
  assert.equal(stdout, '1\n', stderr)
})

test('a page is decoded by its mark or its charset, and otherwise as UTF-8', async () => {
  const script = '<script type="module">console.log("café")</script>'
  const { root } = project({
    'latin/index.html': Buffer.from(`<meta charset="windows-1252">${script}`, 'latin1'),
    'wide/index.html': Buffer.from(`\ufeff${script}`, 'utf16le'),
    'plain/index.html': script,
  })
  for (const site of ['latin', 'wide', 'plain']) {
    assert.equal((await loadline(['run', site], { cwd: root })).stdout, 'café\n', site)
  }
})

test('a warning names the classic scripts that a browser would run', async () => {
  const { root } = project({
    'index.html': `<script src="setup.js"></script>
      <script>window.ready = true</script>
      <script nomodule src="legacy.js"></script><script type="application/json">{}</script>
      <script type="module">console.log('ran')</script>`,
  })
  const { stdout, stderr } = await loadline(['run', root])
  assert.equal(stdout, 'ran\n')
  assert.match(stderr, /^loadline: the classic scripts of index.html are not run: "setup.js", "line 2"\. .*\n$/)
})
