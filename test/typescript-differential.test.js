// The references are the real tools: what tsc builds and Node then runs, and tsx where tsc has nothing to say.
import assert from 'node:assert/strict'
import { cpSync, existsSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { before, describe, test } from 'node:test'
import { distUrl, loadline, node, project, repository } from './support/project.js'
import { serve } from './support/service.js'
import { programs, programsForTsx } from './support/typescript-programs.js'

const legacy = { experimentalDecorators: true, emitDecoratorMetadata: true }
const modern = { module: 'nodenext', target: 'es2022', strict: true }

/** TypeScript 7 shares no code with the compiler that loadline has. Only version 6 still knows the older options. */
const configurations = {
  'ES modules': { type: 'module', options: modern, traits: 'esm standard interop wholeProgram' },
  'ES modules with metadata, isolated': {
    type: 'module',
    options: { ...modern, ...legacy, isolatedModules: true },
    traits: 'esm legacy interop',
  },
  'CommonJS by nodenext': {
    type: 'commonjs',
    options: modern,
    traits: 'commonjs followsNode standard interop wholeProgram',
  },
  'CommonJS with metadata and an old target': {
    options: {
      module: 'commonjs',
      target: 'es2021',
      esModuleInterop: true,
      strict: false,
      alwaysStrict: true,
      ...legacy,
    },
    traits: 'commonjs legacy interop wholeProgram',
  },
  'CommonJS with neither interop nor strict mode': {
    compiler: 'typescript6',
    options: {
      ...{ module: 'commonjs', moduleResolution: 'node10', target: 'es2022', ignoreDeprecations: '6.0' },
      ...{ esModuleInterop: false, strict: false, alwaysStrict: false, ...legacy },
    },
    traits: 'commonjs legacy noInterop wholeProgram',
  },
}

const separator = '\n=====\n'

/** One project with a folder for each program, and a script that runs them all. */
function projectOf(chosen, settings, folder) {
  const files = chosen.flatMap(([, { needs, ...own }], index) =>
    Object.entries(own).map(([name, content]) => [`src/${index}/${name}`, content]),
  )
  const runner = (entry) => `for (let index = 0; index < ${chosen.length}; index++) {
      try {
        const all = await import(\`./${entry}\`)
        await (all.done ?? all.default?.done)
      } catch (error) {
        console.log('FAILED', error.message)
      }
      console.log(${JSON.stringify(separator)})
    }`
  const runners = { 'ours.mjs': runner('src/${index}/main.ts'), 'theirs.mjs': runner(folder) }
  return project({ ...Object.fromEntries(files), ...runners, ...settings })
}

async function sectionsOf(running) {
  const { stdout, stderr, status } = await running
  assert.equal(status, 0, stderr)
  return stdout.split(separator)
}

/** `reference` gives the output of the programs in the project that `create` makes. */
function compare(chosen, create, reference) {
  let theirs, onNode, onQuickJs
  before(async () => {
    const app = create()
    const options = { cwd: app.root }
    ;[theirs, onNode, onQuickJs] = await Promise.all([
      reference(app).then((args) => sectionsOf(node([...args, 'theirs.mjs'], options))),
      sectionsOf(node(['--import', distUrl('register.js'), 'ours.mjs'], options)),
      sectionsOf(loadline(['run', 'ours.mjs'], options)),
    ])
  })
  for (const [index, [name]] of chosen.entries()) {
    test(name, () => {
      assert.doesNotMatch(theirs[index], /FAILED|^\s*$/)
      assert.equal(onNode[index], theirs[index])
      assert.equal(onQuickJs[index], theirs[index])
    })
  }
}

for (const [name, { type, options, traits, compiler = 'typescript' }] of Object.entries(configurations)) {
  describe(`as tsc builds it: ${name}`, () => {
    const fits = ([, { needs = [] }]) => needs.every((trait) => traits.split(' ').includes(trait))
    const chosen = Object.entries(programs).filter(fits)
    const compilerOptions = { ...options, jsx: 'react-jsx', rootDir: 'src', outDir: 'out', types: [], noCheck: true }
    const settings = { 'package.json': { type }, 'tsconfig.json': { compilerOptions } }
    compare(
      chosen,
      () => projectOf(chosen, settings, 'out/${index}/main.js'),
      async ({ root, path }) => {
        const { stdout } = await node([join(repository, 'node_modules', compiler, 'bin/tsc'), '-p', root])
        assert.equal(stdout, '')
        for (const index of chosen.keys()) {
          const packages = path(`src/${index}/node_modules`)
          if (existsSync(packages)) cpSync(packages, path(`out/${index}/node_modules`), { recursive: true })
        }
        return []
      },
    )
  })
}

for (const module of [undefined, 'esnext']) {
  describe(`as tsx runs it: no "type", and ${module ? `"module": "${module}"` : 'no "module"'}`, () => {
    const chosen = Object.entries(programsForTsx)
    const settings = { 'package.json': {}, 'tsconfig.json': { compilerOptions: { module, jsx: 'react-jsx' } } }
    compare(
      chosen,
      () => projectOf(chosen, settings, 'src/${index}/main.ts'),
      async () => ['--import', import.meta.resolve('tsx')],
    )
  })
}

describe('as tsc resolves it', () => {
  const ts = createRequire(import.meta.url)('typescript6')
  const installed = (name) =>
    Object.fromEntries(['package.json', 'index.js', 'index.d.ts'].map((file) => [`node_modules/${name}/${file}`, '{}']))
  const rivals = {
    json: 'lib/json.json',
    bare: 'lib/bare',
    modern: 'lib/modern.mts',
    script: 'lib/script.js',
    source: 'lib/source.ts',
    folder: 'lib/folder/index.ts',
    assets: 'lib/assets/readme.md',
    'dotted.js': 'lib/dotted.ts',
    'style.css': 'lib/style.css',
  }
  const specifiers = [
    ...Object.keys(rivals),
    ...['exact', '~/a.js', 'second/a.js', 'declared', './generated.js', '#built', '#built/deep.js', 'self/built'],
  ]
  const files = {
    ...Object.assign({}, ...[...Object.keys(rivals), 'exact', 'declared'].map(installed)),
    ...Object.fromEntries(Object.values(rivals).map((name) => [name, ''])),
    ...Object.fromEntries(
      'src/main.ts src/a.ts src/built.ts src/deep.ts dist/built.js made/generated.ts types/declared.d.ts shim.js'
        .split(' ')
        .map((name) => [name, '']),
    ),
  }
  const paths = {
    exact: ['../shim.js'],
    '~/*': ['../src/*'],
    'second/*': ['../absent/*', '../src/*'],
    declared: ['../types/declared.d.ts'],
  }
  const manifest = {
    name: 'self',
    imports: { '#built': './dist/built.js', '#built/*': './dist/*' },
    exports: { './built': './dist/built.js' },
  }
  const modes = [
    ['commonjs', 'node10', 'require'],
    ['nodenext', 'nodenext', 'require'],
    ['nodenext', 'nodenext', 'import'],
    ['esnext', 'bundler', 'import'],
  ]
  for (const [module, moduleResolution, kind] of modes) {
    test(`${moduleResolution}, by ${kind}`, (t) => {
      const folders = { baseUrl: 'lib', rootDirs: ['src', 'made'], rootDir: 'src', outDir: 'dist' }
      const compilerOptions = { module, moduleResolution, paths, ...folders }
      const { service, path, url } = serve(t, {
        ...files,
        'package.json': manifest,
        'tsconfig.json': { compilerOptions },
      })
      const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic: assert.fail }
      const { options } = ts.getParsedCommandLineOfConfigFile(path('tsconfig.json'), {}, host)
      const mode = kind === 'import' ? ts.ModuleKind.ESNext : ts.ModuleKind.CommonJS
      for (const specifier of specifiers) {
        // Those rules know neither "imports" nor "exports".
        if (moduleResolution === 'node10' && /^#|^self/.test(specifier)) continue
        const where = [specifier, path('src/main.ts'), options, ts.sys, undefined, undefined]
        const { resolvedModule } = ts.resolveModuleName(...where, moduleResolution === 'node10' ? undefined : mode)
        // Where tsc finds declarations, its output leaves the name to Node.
        const isTypes = resolvedModule.extension === '.d.ts'
        const expected = isTypes ? path(`node_modules/${specifier}/index.js`) : resolvedModule.resolvedFileName
        const { key } = service.resolveSync({ referrer: url('src/main.ts'), specifier, kind }, { body: false })
        assert.equal(key, new URL(`file://${expected}`).href, specifier)
      }
    })
  }
})
