// Runs the tests, or the test files named, and reports which of the TypeScript they ran on any thread of any process.
// It needs a build with source maps. A process that is killed outright leaves no counts.
import { spawnSync } from 'node:child_process'
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, relative } from 'node:path'
import { pathToFileURL } from 'node:url'
import { mergeProcessCovs } from '@bcoe/v8-coverage'
import { parse } from 'acorn'
import { convert } from 'ast-v8-to-istanbul'
import istanbul from 'istanbul-lib-coverage'
import { createContext } from 'istanbul-lib-report'
import reports from 'istanbul-reports'

const bundles = readdirSync('dist', { recursive: true })
  .filter((name) => name.endsWith('.map'))
  .map((name) => pathToFileURL(join('dist', name.slice(0, -'.map'.length))).href)
  .concat(pathToFileURL('.build/internals.js').href)

/** A guest's code runs in QuickJS, and the trace page's in a browser, where nothing counts it. */
const isReported = (path) => /^(src|loaders)\/.*\.ts$/.test(path) && !/\/guest\/|^src\/trace\/page\//.test(path)

function runTests(countsFolder) {
  const named = process.argv.slice(2)
  const all = readdirSync('test').flatMap((name) => (name.endsWith('.test.js') ? join('test', name) : []))
  // Code from V8's cache has no counters.
  const env = { ...process.env, NODE_V8_COVERAGE: countsFolder, NODE_DISABLE_COMPILE_CACHE: '1' }
  return spawnSync(process.execPath, ['--test', ...(named.length ? named : all)], { env, stdio: 'inherit' }).status
}

/** Each thread leaves a file, and there are thousands, so they are summed as they are read. */
function sumCounts(countsFolder) {
  let sum = { result: [] }
  for (const name of readdirSync(countsFolder)) {
    try {
      const { result } = JSON.parse(readFileSync(join(countsFolder, name), 'utf8'))
      sum = mergeProcessCovs([sum, { result: result.filter(({ url }) => bundles.includes(url)) }])
    } catch (error) {
      // Its process was killed while it wrote.
      if (!(error instanceof SyntaxError)) throw error
    }
  }
  return sum.result
}

/** One bundle's counts, by source file. A bundle that no test loaded has no functions, and nothing covered. */
function bySource(url, functions = []) {
  const code = readFileSync(new URL(url), 'utf8')
  // The launcher wraps a bundle in a function, whose first line V8 counts as part of the script.
  const scriptLength = Math.max(0, ...functions.map(({ ranges }) => ranges[0].endOffset))
  return convert({
    code,
    ast: parse(code, { ecmaVersion: 'latest', sourceType: url.endsWith('.cjs') ? 'commonjs' : 'module' }),
    sourceMap: JSON.parse(readFileSync(new URL(`${url}.map`), 'utf8')),
    wrapperLength: Math.max(0, scriptLength - code.length - '\n})'.length),
    coverage: { url, functions },
    // An import is no statement, though esbuild makes it one: `var import_x = require(...)` or `init_x()`.
    ignoreNode: ({ start }, type) =>
      type === 'statement' &&
      (code.startsWith('init_', start) || /\bimport_\w+ ?= ?$/.test(code.slice(start - 80, start))),
  })
}

async function report(scripts) {
  const coverageMap = istanbul.createCoverageMap()
  for (const url of bundles) {
    coverageMap.merge(await bySource(url, scripts.find((script) => script.url === url)?.functions))
  }
  coverageMap.filter((file) => isReported(relative('.', file).replaceAll('\\', '/')))
  rmSync('coverage', { recursive: true, force: true })
  const context = createContext({ dir: 'coverage', coverageMap, defaultSummarizer: 'pkg' })
  for (const format of ['text', 'html', 'json']) reports.create(format, { maxCols: 120 }).execute(context)
  console.log('Line by line: coverage/index.html')
}

const countsFolder = mkdtempSync(join(tmpdir(), 'loadline-coverage-'))
try {
  process.exitCode = runTests(countsFolder) ?? 1
  await report(sumCounts(countsFolder))
} finally {
  rmSync(countsFolder, { recursive: true, force: true })
}
