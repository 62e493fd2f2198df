// What one run has compiled must not outlive anything that the compiler looked at.
import assert from 'node:assert/strict'
import { before, describe, test } from 'node:test'
import { distUrl, loadline, node, project } from './support/project.js'

const tsconfig = (compilerOptions) => ({ compilerOptions })
const metadata = { experimentalDecorators: true, emitDecoratorMetadata: true }
const column = (from) => `import { Status } from '${from}'
  let seen: string
  Reflect.metadata = (_, type) => () => void (seen = type.name)
  class Row { @(() => {}) status: Status }
  export default seen`
const keysOfBarrel = "import * as all from './barrel'; export default Object.keys(all).join()"
const isScript = "import './which'; export default globalThis.wasScript"
const which = 'globalThis.wasScript = this !== undefined'

/** The files, the edit, and what main.ts exports before and after it. No edit touches the file whose output changes. */
const cases = {
  "another module's constant": [
    {
      'main.ts': "import { K } from './k'; enum E { A = K }; export default Object.keys(E).join()",
      'k.ts': 'export const K = 1',
    },
    { 'k.ts': "export const K = 'k'" },
    ['1,A', 'A'],
  ],
  'a declared const enum': [
    { 'main.ts': "import { Code } from './k'; export default Code.A", 'k.d.ts': 'export const enum Code { A = 1 }' },
    { 'k.d.ts': 'export const enum Code { A = 2 }' },
    [1, 2],
  ],
  'a value that becomes a type, behind a star': [
    {
      'main.ts': keysOfBarrel,
      'barrel.ts': "export { A, b } from './star'",
      'star.ts': "export * from './a'",
      'a.ts': 'export const A = 1, b = 1',
    },
    { 'a.ts': 'export type A = 1; export const b = 1' },
    ['A,b', 'b'],
  ],
  'a source that appears where one was looked for in vain': [
    {
      'main.ts': column('./status'),
      'status/index.ts': 'export type Status = string',
      'tsconfig.json': tsconfig(metadata),
    },
    { 'status.ts': 'export type Status = number' },
    ['String', 'Number'],
  ],
  'types that are installed later': [
    {
      'main.ts': column('kinds'),
      'node_modules/kinds/index.js': 'exports.Status = class Status {}',
      'tsconfig.json': tsconfig(metadata),
    },
    { 'node_modules/@types/kinds/index.d.ts': 'export type Status = boolean' },
    ['Status', 'Boolean'],
  ],
  'the version of TypeScript': [
    {
      'main.ts': 'class A { field?: 1 }; export default Object.keys(new A()).length',
      'tsconfig.json': tsconfig({ module: 'esnext' }),
      'node_modules/typescript/package.json': { version: '6.0.0' },
    },
    { 'node_modules/typescript/package.json': { version: '5.9.0' } },
    [1, 0],
  ],
  'a tsconfig that decides the format': [
    { 'main.ts': isScript, 'which.ts': `${which}; export {}`, 'package.json': {} },
    { 'tsconfig.json': tsconfig({ module: 'commonjs' }) },
    [false, true],
  ],
  'the format of an imported file': [
    { 'main.ts': "import { a } from './a'; export default a", 'a.ts': 'export const a = 1', 'package.json': {} },
    { 'a.ts': "module.exports = { ['a']: 2 }" },
    [1, 2],
  ],
  'the same, from CommonJS to an ES module': [
    {
      'main.ts': "import { a } from './a'; export default a",
      'a.ts': "module.exports = { ['a']: 1 }",
      'package.json': {},
    },
    { 'a.ts': 'export const a = await 2' },
    [1, 2],
  ],
}

const inFolders = (part) =>
  Object.values(cases).flatMap((parts, index) =>
    Object.entries(parts[part]).map(([name, content]) => [`${index}/${name}`, content]),
  )
const runner = `const seen = []
  for (let index = 0; index < ${Object.keys(cases).length}; index++) {
    seen.push(await import(\`./\${index}/main.ts\`).then((all) => all.default, (error) => error.message))
  }
  console.log(JSON.stringify(seen))`

const engines = {
  node: (options) => node(['--import', distUrl('register.js'), 'all.js'], options),
  sandbox: (options) => loadline(['run', 'all.js'], options),
}

for (const [engine, start] of Object.entries(engines)) {
  describe(`the next run sees an edit to a side file: ${engine}`, () => {
    const runs = []
    before(async () => {
      const app = project({ ...Object.fromEntries(inFolders(0)), 'all.js': runner })
      const observe = async () => {
        const { stdout, stderr } = await start({ cwd: app.root })
        assert.equal(stderr, '')
        runs.push(JSON.parse(stdout))
      }
      await observe()
      await observe()
      for (const [name, content] of inFolders(1)) app.write(name, content)
      await observe()
    })
    for (const [index, [name, [, , [first, second]]]] of Object.entries(cases).entries()) {
      test(name, () =>
        assert.deepEqual(
          runs.map((seen) => seen[index]),
          [first, first, second],
        ),
      )
    }
  })
}
