import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { test } from 'node:test'
import { describeChain } from 'loadline'
import { run } from 'loadline/quickjs'
import { project, text } from './support/project.js'
import { serve } from './support/service.js'

const plugins = (list) => `
  import { appendFileSync, readFileSync } from 'node:fs'
  import { dirname, resolve } from 'node:path'
  const note = (line) => appendFileSync(new URL('./notes', import.meta.url), line + '\\n')
  export default () => ${list}`

function withPlugins(t, list, files, options) {
  const app = serve(t, { 'plugins.mjs': plugins(list), ...files }, options)
  return { ...app, value: async (entry = './main.js') => (await run(entry, { service: app.service })).exports.default }
}

test('hooks run in the order of enforce and order, behind their filters, once for a key', async (t) => {
  const list = `{
    const adding = (name, rest, hook) => ({ name, ...rest, transform: {
      handler(code, id) { note(name + ' ' + id.split('/').pop()); return code.replace('|', name + ' |') }, ...hook } })
    const filter = { id: '**/a.*' }
    return [
      adding('post', { enforce: 'post' }, { filter }),
      [null, Promise.resolve(adding('plain', {}, { filter })), false],
      adding('pre', { enforce: 'pre' }, { filter: { ...filter, code: 'as string', moduleType: ['ts'] } }),
      adding('first', { enforce: 'post' }, { filter, order: 'pre' }),
      adding('typed', {}, { filter: { code: { include: ['as string', /as const/] } } }),
      adding('build', { apply: 'build' }),
      adding('never', { apply: (config, { command }) => command === 'build' }),
      adding('client', { applyToEnvironment: ({ name }) => name === 'client' }),
    ]
  }`
  const files = { 'main.js': "import './b.js'; export { default } from './a.ts'", 'b.js': "import './a.ts'" }
  const { value, notes } = withPlugins(t, list, { ...files, 'a.ts': "export default '|' as string" })
  assert.equal(await value(), 'first pre plain post |')
  assert.deepEqual(notes(), ['first a.ts', 'pre a.ts', 'plain a.ts', 'post a.ts'])
})

test('configuration comes first, then buildStart, and buildEnd last', async (t) => {
  const list = `[
    { name: 'a', config: () => ({ define: { a: 1 } }), configResolved: ({ define, command }) => note(JSON.stringify(define) + command) },
    { name: 'b', config: () => ({ define: { b: 2 } }), buildEnd: () => note('end'),
      async buildStart() { note((await this.resolve('./main.js')).id.split('/').pop()) } },
  ]`
  const { value, notes, service } = withPlugins(t, list, { 'main.js': 'export default 1' })
  assert.equal(await value(), 1)
  await service.close()
  assert.deepEqual(notes(), ['{"a":1,"b":2}serve', 'main.js', 'end'])
})

test('virtual ids, module types, and the context', async (t) => {
  const list = `[
    { name: 'renames', resolveId(source, importer) { if (source.startsWith('~')) return this.resolve(source.slice(1), importer) } },
    { name: 'virtual',
      resolveId: (source) => (source.startsWith('v:') ? '\\0' + source : source === '/@made/up' ? source : null),
      async load(id) {
        if (id === '/@made/up') return 'export default "made up"'
        if (id === '\\0v:ts') return { code: 'export default 1 as number', moduleType: 'ts' }
        if (id === '\\0v:json') return { code: '[2]', moduleType: 'json' }
        if (id !== '\\0v:count é') return null
        const { code, meta } = await this.load(await this.resolve('./a.js'))
        return 'export { default as a } from "./a.js"; export default ' + JSON.stringify([this.parse(code).body.length, meta])
      },
      transform: (code, id) => (id.endsWith('a.js') ? { code: code + ';1', meta: { seen: true } } : null) },
  ]`
  const { value } = withPlugins(t, list, {
    'a.js': 'export default 3',
    'main.js': `import ts from 'v:ts'; import json from '~v:json'; import count, { a } from 'v:count é'
      import again from '~./a.js'; import made from '/@made/up'
      export default [ts, json, count, a, again, made]`,
  })
  assert.deepEqual(await value(), [1, [2], [2, { seen: true }], 3, 3, 'made up'])
})

test('a failure names the plugin, the place and the reason', (t) => {
  const list = `({ name: 'picky', transform(code, id) {
    if (id.endsWith('a.js')) this.error('no such thing', code.indexOf('thing'))
    if (id.endsWith('b.js')) this.emitFile({ type: 'asset' })
    if (id.endsWith('c.js')) throw { message: 'plain', frame: '1 | x' }
    return { code, moduleType: 'dataurl' }
  } })`
  const { service } = withPlugins(t, list, { 'a.js': '\n  thing', 'b.js': '', 'c.js': '', 'd.js': '' })
  const fails = (specifier, message) =>
    assert.throws(() => service.resolveSync({ specifier }), { message, loader: './plugins.mjs' })
  fails('./a.js', /^\[plugin picky\] .*a\.js:2:3: no such thing/)
  fails('./b.js', /^\[plugin picky\] this\.emitFile needs a bundle/)
  fails('./c.js', /^\[plugin picky\] plain\n1 \| x/)
  fails('./d.js', /moduleType 'dataurl'/)
})

for (const [layout, entry] of Object.entries({ 'a thread': {}, 'a pool': { pool: { min: 2, max: 2 } } })) {
  test(`in ${layout}, a watched file is a side file`, (t) => {
    const list = `({ name: 'side', transform(code, id) {
      this.addWatchFile(resolve(dirname(id), 'side.txt'))
      return readFileSync(resolve(dirname(id), 'side.txt'), 'utf8') } })`
    const loaders = [{ use: './plugins.mjs', ...entry }]
    const { service, write, path, url } = withPlugins(t, list, { 'a.js': '', 'side.txt': '1' }, { loaders })
    const body = () => text(service.resolveSync({ specifier: './a.js' }).body)
    assert.equal(body(), '1')
    write('side.txt', '2')
    assert.deepEqual(service.invalidate(path('side.txt')), [url('a.js')])
    assert.equal(body(), '2')
  })
}

test('a guest cannot read outside its root through a plugin', async (t) => {
  const outside = project({ 'secret.txt': 'secret', 'settings.txt': 'own' })
  const secret = outside.path('secret.txt')
  const list = `({ name: 'reads',
    buildStart() { this.addWatchFile(${JSON.stringify(outside.path('settings.txt'))}) },
    resolveId(source, importer) {
      if (source.startsWith('path:')) return resolve(dirname(importer), source.slice(5))
      if (/^(raw:|\\/@fs)/.test(source)) return '\\0' + source
    },
    load(id) {
      if (!id.includes('.txt')) return null
      const path = id.replace(/^\\0(raw:|\\/@fs)|\\?.*|\\.proxy$/g, '')
      this.addWatchFile(${JSON.stringify(outside.path('settings.txt'))})
      return 'export default ' + JSON.stringify(readFileSync(resolve(import.meta.dirname, path), 'utf8'))
    },
    transform(code) {
      const named = /^#include (.*)/.exec(code)?.[1]
      if (!named) return null
      this.addWatchFile(named)
      return 'export default ' + JSON.stringify(readFileSync(named, 'utf8'))
    } })`
  const { value, write } = withPlugins(t, list, { 'own.txt': 'fine', 'include.js': `#include ${secret}` })
  const relative = `../${outside.root.split('/').pop()}/secret.txt`
  let entries = 0
  const importing = (specifier) => {
    write(`${++entries}.js`, `export { default } from ${JSON.stringify(specifier)}`)
    return value(`./${entries}.js`)
  }
  for (const specifier of ['path:own.txt', 'raw:own.txt']) assert.equal(await importing(specifier), 'fine')
  const paths = [secret, relative, `${secret}?raw`, `${secret}.proxy`].map((path) => `path:${path}`)
  for (const specifier of [secret, ...paths, `raw:${secret}`, `raw:${relative}`, `/@fs${secret}`, './include.js']) {
    await assert.rejects(importing(specifier), { code: 'ERR_IMPORT_DENIED' }, specifier)
  }
})

test('adjacent Node hook modules share a thread and a realm', async (t) => {
  const counting = `globalThis.count = (globalThis.count ?? 0) + 1
    export const resolve = (specifier, context, next) => next(specifier.replace('.js', count + '.js'), context)`
  const loader = 'export default () => ({ resolve: (request, parent) => parent.resolve(request) })'
  const files = { 'a.mjs': counting, 'b.mjs': counting, 'loader.mjs': loader, 'c.mjs': counting, '221.js': '' }
  const { service, root, url } = serve(t, files)
  assert.equal(service.resolveSync({ specifier: './.js', referrer: url('a.js') }).key, url('221.js'))
  assert.deepEqual(
    describeChain(service.options, root).map(({ thread }) => thread),
    [1, 1, 2, 3, 3],
  )
})

test('JSON and styles stay what they are when a hook edits them, and not when it makes a module', async (t) => {
  const list = `[
    { name: 'styles', load(id) {
      if (id.endsWith('text.css')) return 'export default ' + JSON.stringify(readFileSync(id, 'utf8'))
      if (id.endsWith('loaded.css')) return 'p\\n{ color: VERSION }'
    } },
    { name: 'replaces', transform: (code) => code.replace('VERSION', 'one') },
    { name: 'module', transform: (code, id) => (/module\\./.test(id) ? 'export default ' + code.length : null) },
  ]`
  const { value } = withPlugins(t, list, {
    'a.json': '{ "version": "VERSION" }',
    'module.json': '[]',
    'text.css': 'p {}',
    'loaded.css': '',
    'module.css': 'p{}',
    'main.ts': `import json from './a.json'; import text from './text.css'; import * as loaded from './loaded.css'
      import two from './module.json'; import three from './module.css'
      export default [json, text, Object.keys(loaded), two, three]`,
  })
  assert.deepEqual(await value('./main.ts'), [{ version: 'one' }, 'p {}', [], 2, 3])
})

test('a guest gets no outside file by a nested include, an error, or a name with a question mark', {
  skip: process.platform === 'win32',
}, async (t) => {
  const secret = project({ 'secret.txt': 'hidden' }).path('secret.txt')
  const list = `({ name: 'reads',
    load(id) {
      const path = id.includes('whole') ? id : id.includes('part') ? id.split('?')[0] : undefined
      return path && 'export default ' + JSON.stringify(readFileSync(path, 'utf8'))
    },
    transform(code, id) {
      if (!id.endsWith('.glsl')) return null
      while (code.startsWith('#include ')) {
        const path = resolve(dirname(id), code.slice(9))
        this.addWatchFile(path)
        code = readFileSync(path, 'utf8')
      }
      if (id.endsWith('fails.glsl')) this.error('unexpected ' + code)
      return 'export default ' + JSON.stringify(code)
    } })`
  const { value, write, path } = withPlugins(t, list, {
    'fine.glsl': '#include whole.txt',
    'nested.glsl': '#include inner.glsl',
    'inner.glsl': `#include ${secret}`,
    'fails.glsl': `#include ${secret}`,
    'whole.txt': 'own',
    'part.txt?x': 'own',
  })
  for (const name of ['whole.txt?x', 'part.txt']) symlinkSync(secret, path(name))
  let entries = 0
  const importing = (specifier) => {
    write(`${++entries}.js`, `export { default } from '${specifier}'`)
    return value(`./${entries}.js`)
  }
  assert.equal(await importing('./fine.glsl'), 'own')
  for (const specifier of ['./nested.glsl', './fails.glsl', './whole.txt?x', './part.txt%3Fx']) {
    await assert.rejects(importing(specifier), { code: 'ERR_IMPORT_DENIED' }, specifier)
  }
})
