// The public test data of the import maps proposal, which is not part of this project. IMPORT_MAP_TESTS names its folder.
import assert from 'node:assert/strict'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { repository } from './support/project.js'
import { loader, serve } from './support/service.js'

const folder = process.env.IMPORT_MAP_TESTS ?? join(repository, '../shared/import-maps')

function* leavesOf({ tests, ...own }, inherited) {
  const merged = { ...inherited, ...own }
  if (!tests) yield merged
  for (const [name, child] of Object.entries(tests ?? {})) yield* leavesOf({ name, ...child }, merged)
}

/** A parsed map shows in what each of its keys resolves to. */
function* questionsOf({ baseURL, expectedResults = {}, expectedParsedImportMap: parsed }) {
  const outside = 'about:outside'
  if (parsed === null) yield [outside, outside, null]
  else if (parsed) yield [outside, outside, outside]
  for (const entry of Object.entries(expectedResults)) yield [baseURL, ...entry]
  for (const [scope, entries] of Object.entries({ [outside]: parsed?.imports ?? {}, ...parsed?.scopes })) {
    for (const entry of Object.entries(entries)) yield [scope, ...entry]
  }
}

test('every public case gives its expected result', { skip: !existsSync(folder) }, async (t) => {
  let count = 0
  for (const file of readdirSync(folder).filter((name) => name.endsWith('.json'))) {
    for (const leaf of leavesOf(JSON.parse(readFileSync(join(folder, file), 'utf8')))) {
      const files = { 'map.json': leaf.importMap, 'echo.mjs': loader('return js(new URL(specifier).href)') }
      const options = { map: './map.json', baseURL: leaf.importMapBaseURL }
      const { service } = serve(t, files, { loaders: [{ use: 'loadline:import-map', options }, './echo.mjs'] })
      for (const [referrer, specifier, expected] of questionsOf(leaf)) {
        const ask = () => service.resolveSync({ referrer, specifier }).key
        const label = `${file}: ${leaf.name}: ${specifier}`
        if (expected === null) assert.throws(ask, { code: /IMPORT_DENIED|INVALID_IMPORT_MAP|INVALID_URL/ }, label)
        else assert.equal(ask(), expected, label)
        count++
      }
      await service.close()
    }
  }
  assert.ok(count > 0)
  t.diagnostic(`${count} cases`)
})
