// Every shipped loader, `measure` and `explain` refuse an unknown or wrong option with one kind of error.
import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { createLoaderService } from 'loadline'
import { explain, measure } from 'loadline/measure'
import { project, repository } from './support/project.js'

const code = 'ERR_INVALID_ARG_VALUE'
const { root, path } = project({ 'a.js': '', 'run.jsonl': '{"format":"loadline-recording","version":1}\n' })
symlinkSync(join(repository, 'node_modules'), path('node_modules'))

/** For each loader, options that it takes, and then changes to them that it refuses. */
const loaders = {
  app: [
    { files: { 'a.js': '' } },
    [
      { files: [] },
      { timeout: 0 },
      { origin: 'file:///' },
      { folder: 1 },
      { archive: '' },
      { server: 'x' },
      { asset: 1 },
    ],
  ],
  babel: [{ comments: false }, [{ extensions: '.ts' }, { dependencies: 'yes' }, { extension: ['.ts'] }]],
  default: [{}, []],
  typescript: [{}, [{ target: 'es5' }]],
  http: [{ allow: [] }, [{ allow: 'a.invalid' }, { offline: 1 }, { lock: 1 }, { timeout: 0 }, { maxSize: '1' }]],
  'import-map': [{ map: {} }, [{ map: 1 }, { baseURL: './' }]],
  log: [{ file: 'log' }, [{ format: 'xml' }, { file: 1 }, { label: 1 }]],
  mock: [{ modules: {} }, [{ modules: [] }, { modules: { a: { source: '', typo: 1 } } }]],
  policy: [{}, [{ deny: 'fs' }, { allow: [1] }, { rules: {} }, { rules: [{ from: '*', typo: [] }] }]],
  record: [{ file: 'new.jsonl' }, [{ file: undefined }]],
  replay: [{ file: 'run.jsonl' }, [{ file: 1 }]],
}

/** What keeps the loader from starting, if anything does. */
async function startFailure(name, options) {
  const service = createLoaderService({ root, loaders: [{ use: `loadline:${name}`, options }] })
  const error = await service.resolve({ specifier: './a.js' }, { body: false }).catch((thrown) => thrown)
  await service.close()
  return error.code === 'ERR_LOADER_CRASHED' ? error.cause : undefined
}

for (const [name, [good, changes]] of Object.entries(loaders)) {
  test(`loadline:${name} refuses an unknown or wrong option, and names it`, async () => {
    assert.equal(await startFailure(name, good), undefined)
    for (const change of [{ misspelt: true }, ...changes]) {
      const failure = await startFailure(name, { ...good, ...change })
      assert.equal(failure?.code, code, JSON.stringify(change))
      assert.ok(failure.message.includes(Object.keys(change)[0]), failure.message)
    }
    assert.equal((await startFailure(name, 'text'))?.code, code)
  })
}

test('measure and explain refuse an unknown or wrong option, and name it', async () => {
  const request = { specifier: './a.js' }
  const ofService = [{ loader: [] }, { timeout: '1' }, { prefetch: 'no' }, { trace: 1 }]
  const own = [{ time: Number.NaN }, { rounds: 1.5 }, { allowFailures: 1 }, { onProgress: true }, { compare: 'a' }]
  const named = (options) => ({ code, message: new RegExp(Object.keys(options)[0]) })
  for (const options of [...ofService, ...own, { compare: { loader: [] } }, { compare: { time: 1 } }]) {
    await assert.rejects(measure([request], options), named(options))
  }
  for (const options of [...ofService, { time: 1 }]) await assert.rejects(explain(request, options), named(options))
  await assert.rejects(measure([request], null), { code })
  await assert.rejects(explain(request, null), { code })
  await assert.rejects(measure([]), { code, message: /requests must be/ })
})
