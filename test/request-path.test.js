// docs/architecture.md tells a newcomer what one import runs. This holds it to that, by V8's own counts.
import assert from 'node:assert/strict'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { project, repository } from './support/project.js'
import { host, loader } from './support/service.js'

/** The source files of the functions that ran. A bundle has a comment where the code of each begins. */
function filesIn({ result }) {
  return result.flatMap(({ url, functions }) => {
    if (!url.includes(join(repository, 'dist'))) return []
    const code = readFileSync(url.startsWith('file:') ? fileURLToPath(url) : url, 'utf8')
    const starts = [...code.matchAll(/^\/\/ ((?:src|loaders)\/\S+)$/gm)]
    const wrapper = url.includes('.bundle.') ? '(function (module, exports, require, __filename) {'.length : 0
    const ran = functions.filter(({ ranges }) => ranges[0].count > 0)
    return ran.map(({ ranges }) => starts.findLast(({ index }) => index <= ranges[0].startOffset - wrapper)?.[1] ?? [])
  })
}

for (const [packageLoaders, most] of [
  [false, 28],
  [true, 30],
]) {
  test(`one import through one loader runs at most ${most} files, the documented spine among them`, async () => {
    const counts = project().path('counts')
    const taking = "if (specifier !== 'take') return parent.resolve(request); takeCoverage(); return { key: 'taken' }"
    const { stderr } = await host(
      { 'a.mjs': loader(taking, "import { takeCoverage } from 'node:v8'"), 'x.js': 'export default 1' },
      `import { takeCoverage } from 'node:v8'
      const service = createLoaderService({ root: '.', loaders: ['./a.mjs'], packageLoaders: ${packageLoaders} })
      for (const referrer of ['before', 'after']) {
        if (referrer === 'after') service.resolveSync({ specifier: './x.js', referrer: import.meta.url })
        service.resolveSync({ specifier: 'take', referrer })
        takeCoverage()
        // The files are named by the millisecond.
        await new Promise((resolve) => setTimeout(resolve, 20))
      }`,
      { env: { NODE_V8_COVERAGE: counts, NODE_DISABLE_COMPILE_CACHE: '1' } },
    )
    assert.equal(stderr, '')
    const second = (thread) =>
      readdirSync(counts)
        .filter((name) => name.endsWith(`-${thread}.json`))
        .sort()[1]
    const files = new Set(
      [0, 1].flatMap((thread) => filesIn(JSON.parse(readFileSync(join(counts, second(thread))))).flat()),
    )
    assert.ok(files.size <= most, [...files].join('\n'))
    const spine = [...readFileSync(join(repository, 'docs/architecture.md'), 'utf8').matchAll(/^\| \d \| `(.+?)`/gm)]
    assert.equal(spine.length, 8)
    for (const [, file] of spine) assert.ok(files.has(file), file)
  })
}
