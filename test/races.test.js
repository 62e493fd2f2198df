// Work that is under way when a host invalidates. Each loader here reads a file that it does not name, so only the
// guard under test keeps the old text from the host.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createLoaderService } from 'loadline'
import { text } from './support/project.js'
import { loader, passThrough, serve, until } from './support/service.js'

/** `passes(name)` and `blocksAt(name)` wait for a file of that name, in the event loop or holding the thread. */
const gated = (hook) =>
  loader(
    hook,
    `import { existsSync, readFileSync } from 'node:fs'
    const state = () => readFileSync(new URL('./state', import.meta.url), 'utf8')
    const isOpen = (name) => existsSync(new URL(name, import.meta.url))
    const passes = async (name) => { note(name); while (!isOpen(name)) await sleep(2) }
    const blocksAt = (name) => { note(name); while (!isOpen(name)); }`,
  )

const layouts = {
  'on the first thread': (use) => [use],
  'behind another thread': (use) => ['./pass.mjs', use],
  'in a pool': (use) => [{ use, pool: { max: 1 } }],
}

function race(t, layout, hook, files) {
  const all = { 'pass.mjs': passThrough, 'gated.mjs': gated(hook), state: 'old', ...files }
  const app = serve(t, all, { loaders: layouts[layout]('./gated.mjs') })
  return { ...app, reaches: (gate) => until(() => app.notes().includes(gate)), open: (gate) => app.write(gate, '') }
}

for (const layout of Object.keys(layouts)) {
  for (const [place, hook] of Object.entries({
    hook: `const seen = state(); await passes(seen + '-gate'); return js('x', () => seen)`,
    'body function': `return js('x', async () => { const seen = state(); await passes(seen + '-gate'); return seen })`,
  })) {
    test(`what another host's ${place} read before an invalidation is not kept, ${layout}`, async (t) => {
      const { service, write, reaches, open } = race(t, layout, hook, { 'new-gate': '' })
      const other = createLoaderService({ shared: service.share() })
      t.after(() => other.close())
      const early = other.resolve({ specifier: 'early' })
      await reaches('old-gate')
      write('state', 'new')
      service.invalidate()
      // Its answer shows that the invalidation has arrived.
      service.resolveSync({ specifier: 'after' }, { body: false })
      open('old-gate')
      await early
      assert.equal(text(service.resolveSync({ specifier: 'late' }).body), 'new')
    })
  }

  test(`an old answer that overtakes the new one is thrown away, ${layout}`, async (t) => {
    const hook = `const seen = state(); await passes(seen + '-gate'); note('done'); return js('x', seen)`
    const { service, write, reaches, open } = race(t, layout, hook)
    const asked = service.resolve({ specifier: 'x' })
    await reaches('old-gate')
    write('state', 'new')
    service.invalidate('x')
    await reaches('new-gate')
    open('old-gate')
    await reaches('done')
    open('new-gate')
    assert.equal(text((await asked).body), 'new')
  })
}

for (const [way, ask] of Object.entries({
  'asked for': (service) => void service.resolve({ specifier: 'x', referrer: 'main' }),
  prefetched: (service) => service.resolveSync({ specifier: 'main' }),
})) {
  test(`a body that was ${way}, and sent before the thread heard of an invalidation, is made again`, async (t) => {
    const hook = `if (specifier === 'main') return js('main', 'import "x"')
      return js('x', () => { const seen = state(); blocksAt('gate'); return seen })`
    const { service, write, reaches, open } = race(t, 'on the first thread', hook)
    ask(service)
    await reaches('gate')
    write('state', 'new')
    // The host cannot name a key that it has never had.
    service.invalidate()
    open('gate')
    assert.equal(text(service.resolveSync({ specifier: 'x', referrer: 'main' }).body), 'new')
  })
}

test('a prefetch that ends after a failed load leaves nothing for the next try', async (t) => {
  const hook = `if (specifier !== './late.js') return parent.resolve(request)
    await passes('gate')
    const found = await parent.resolve(request)
    note(await found.body.text())
    return found`
  const files = { 'main.js': "import './late.js'; import './missing.js'", 'late.js': 'old', 'other.js': '' }
  const { service, url, write, reaches, open } = race(t, 'on the first thread', hook, files)
  const referrer = service.resolveSync({ specifier: './main.js' }).key
  await reaches('gate')
  assert.throws(() => service.resolveSync({ specifier: './missing.js', referrer }), { code: 'ERR_MODULE_NOT_FOUND' })
  service.resolveSync({ specifier: './other.js' })
  open('gate')
  await reaches('old')
  service.resolveSync({ specifier: url('other.js') })
  write('late.js', 'new')
  assert.equal(text(service.resolveSync({ specifier: './late.js', referrer }).body), 'new')
})
