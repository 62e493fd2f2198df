// Generated programs. Each prints one number, which is right only if all of its modules ran.
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

export interface Program {
  entry: string
  prints: string
}

export interface Shape {
  modules: number
  /** How many modules each one imports: 1 gives a line, and `modules` a star. */
  fanOut: number
  isCommonJS?: boolean
  isTypeScript?: boolean
}

const modulesPerFolder = 100
const folderOf = (index: number): string => `part-${Math.floor(index / modulesPerFolder)}`

function startProject(root: string): void {
  mkdirSync(root)
  writeFileSync(join(root, 'package.json'), '{ "type": "module" }')
}

/** A tree whose modules all import one more, as real ones share helpers. */
export function writeTree(root: string, { modules, fanOut, isCommonJS, isTypeScript }: Shape): Program {
  const extension = isTypeScript ? 'ts' : isCommonJS ? 'cjs' : 'js'
  const pathOf = (index: number): string => `${folderOf(index)}/module-${index}.${extension}`
  const importOf = (index: number): string =>
    isCommonJS
      ? `const { count: count${index} } = require('../${pathOf(index)}')`
      : `import { count as count${index} } from '../${pathOf(index)}'`
  const shared = modules - 1

  startProject(root)
  for (let index = 0; index < modules; index++) {
    if (index % modulesPerFolder === 0) mkdirSync(join(root, folderOf(index)))
    const first = index * fanOut + 1
    const children = Array.from({ length: Math.max(0, Math.min(fanOut, shared - first)) }, (_, nth) => first + nth)
    const counted = index === 0 && shared > 0 ? [...children, shared] : children
    const lines = [
      ...(index === shared ? [] : [...children, shared]).map(importOf),
      `function describe(item) { return \`\${item.name} of module ${index}: \${item.parts.join(', ')}\` }`,
      `const count = [${counted.map((child) => `count${child}`)}].reduce((sum, part) => sum + part, 1)`,
      isCommonJS ? 'module.exports = { count, describe }' : 'export { count, describe }',
      index === 0 ? 'console.log(String(count))' : '',
    ]
    writeFileSync(join(root, pathOf(index)), lines.join('\n'))
  }
  return { entry: join(root, pathOf(0)), prints: `${modules}\n` }
}

/** An entry that imports one module of long strings, which an engine reads so fast that copies show. */
export function writeBigModule(root: string, megabytes: number): Program {
  const rows = Array.from({ length: megabytes * 1000 }, (_, row) => `'${`${row} `.padEnd(996, 'lorem ipsum ')}'`)
  startProject(root)
  writeFileSync(join(root, 'big.js'), `import './small.js'\nexport default [\n${rows.join(',\n')}]`)
  writeFileSync(join(root, 'small.js'), 'export {}')
  writeFileSync(join(root, 'main.js'), "import rows from './big.js'\nconsole.log(String(rows.length))")
  return { entry: join(root, 'main.js'), prints: `${rows.length}\n` }
}
