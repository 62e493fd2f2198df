// Edits to a module's JavaScript, and the helpers that they call.
import type MagicString from 'magic-string'
import type { Node, Program } from 'oxc-parser'
import type { Output } from './unit.ts'
import { type Reference, Usage } from './usage.ts'

/** Each is the rest of a function declaration. A module may have its own `Object` or `Symbol`. */
const helpers = {
  /** What `import * as` makes of CommonJS's exports. */
  importStar: `(all) {
  if (all?.__esModule) return all
  const { Object } = globalThis, namespace = {}
  for (const name of Object.getOwnPropertyNames(all ?? {})) {
    if (name !== 'default') Object.defineProperty(namespace, name, { enumerable: true, get: () => all[name] })
  }
  return Object.defineProperty(namespace, 'default', { enumerable: true, value: all })
}`,
  importDefault: '(all) { return all?.__esModule ? all : { default: all } }',
  /** Without esModuleInterop tsc reads `default`. Where there is none, it has nothing to say. */
  readDefault: "(all) { return all?.__esModule || 'default' in globalThis.Object(all) ? all : { default: all } }",
  exportStar: `(all, exports) {
  const { Object } = globalThis
  for (const name in all) {
    if (name === 'default' || Object.hasOwn(exports, name)) continue
    Object.defineProperty(exports, name, { enumerable: true, get: () => all[name] })
  }
}`,
  /** tsc's `import()` is a `require`. What that cannot load is left to `import()`. */
  requireLater: `(specifier, require, adapt, fallBack) {
  return (async () => {
    specifier = \`\${specifier}\`
    await undefined
    try { require.resolve(specifier) } catch { return fallBack(specifier) }
    try { return adapt(require(specifier)) } catch (error) {
      if (error?.code === 'ERR_REQUIRE_ASYNC_MODULE' || error?.code === 'ERR_REQUIRE_ESM') return fallBack(specifier)
      throw error
    }
  })()
}`,
  /** For the result of `import()`: the exports of CommonJS that was compiled from an ES module. */
  unwrap: `(namespace) {
  const all = namespace['module.exports'] ?? namespace.default
  return typeof all === 'object' && all?.__esModule ? all : namespace
}`,
  /** For the same: Node's default export of CommonJS, where ours is the `export default` of a TypeScript file. */
  asOnNode: `(namespace) {
  const all = namespace['module.exports']
  return all?.__esModule && all !== namespace.default ? { __proto__: null, ...namespace, default: all } : namespace
}`,
  /** `import.meta` for CommonJS. QuickJS's host has it ready. On Node only an ES module can resolve as `import` does. */
  metaOf: `(url, module) {
  const { filename, path } = module
  let resolver
  const resolve = (specifier) => {
    if (!resolver) {
      resolver = new module.constructor(filename)
      resolver._compile('export const { resolve } = import.meta', filename + '.meta.mts', 'module')
    }
    return resolver.exports.resolve(specifier)
  }
  const main = globalThis.process?.mainModule === module
  return module[globalThis.Symbol.for('loadline.meta')] ?? { __proto__: null, dirname: path, filename, main, resolve, url }
}`,
  /** CommonJS's names for an ES module. */
  commonjsOf: `(meta) {
  const ready = meta[globalThis.Symbol.for('loadline.commonjs')]
  if (ready) return ready()
  const { Object, process } = globalThis
  const Module = process.getBuiltinModule('node:module')
  const require = Module.createRequire(meta.url)
  const moduleAt = (filename, id, parent) => Object.assign(new Module(filename, parent), { id, filename, require })
  try { require.main ??= moduleAt(require.resolve(process.argv[1]), '.', null) } catch {}
  const { filename, dirname } = meta
  const module = require.main?.filename === filename ? require.main : moduleAt(filename, filename, require.main)
  return { exports: module.exports, require, module, __filename: filename, __dirname: dirname }
}`,
}

export class Rewrite {
  readonly program: Program
  readonly usage: Usage
  readonly text: MagicString
  readonly #taken = new Set<string>()
  readonly #functions = new Map<string, string>()

  constructor(code: string, program: Program) {
    const { default: MagicString } = require('magic-string') as typeof import('magic-string')
    this.program = program
    this.usage = new Usage(program)
    this.text = new MagicString(code)
  }

  /** A name that the module does not have, formed as tsc forms them. */
  newName(base: string): string {
    const { topNames, innerNames } = this.usage
    for (let count = 0; ; count++) {
      const name = base.startsWith('__') && count === 0 ? base : `${base}_${count || 1}`
      if (this.#taken.has(name) || topNames.has(name) || innerNames.has(name)) continue
      this.#taken.add(name)
      return name
    }
  }

  /** For the variable that holds an imported module. It shows in messages such as "x is not a function". */
  nameFor(specifier: string): string {
    const base = specifier.slice(specifier.lastIndexOf('/') + 1).slice(0, 40)
    return this.newName(base.replace(/\W/g, '_').replace(/^(?=\d|$)/, '_'))
  }

  helper(name: keyof typeof helpers): string {
    return this.#declare(`__${name}`, () => helpers[name])
  }

  /** An expression for a value that is made on first use, which in a cycle may come before the module's first line. */
  lazy(base: string, expression: string): string {
    return `(${this.#declare(base, (name) => `() { return ${name}.value ??= ${expression} }`)}())`
  }

  replace({ start, end }: Pick<Node, 'start' | 'end'>, text: string): void {
    this.text.update(start, end, text)
  }

  /** Puts `expression` in the place of a name. A call through it passes no `this`, as before. */
  redirect({ node, parent, isShorthand }: Reference, expression: string): void {
    const callee = parent.type === 'CallExpression' ? parent.callee : 'tag' in parent ? parent.tag : undefined
    if (isShorthand) this.replace(node, `${node.name}: ${expression}`)
    else this.replace(node, callee === node ? `(0, ${expression})` : expression)
  }

  /** Puts a statement before all others. It shares their first line, unless that is a hashbang. */
  prepend(statement: string): void {
    this.text.appendLeft(this.program.hashbang ? this.program.hashbang.end + 1 : 0, statement)
  }

  finish(withMap: boolean): Output {
    const map = withMap ? this.text.generateMap({ hires: 'boundary', source: 'module' }) : undefined
    return { code: this.text.toString(), map }
  }

  sourceOf({ start, end }: Pick<Node, 'start' | 'end'>): string {
    return this.text.original.slice(start, end)
  }

  /** Functions are hoisted, and at the end they move no line. */
  #declare(base: string, restOf: (name: string) => string): string {
    let name = this.#functions.get(base)
    if (name === undefined) {
      name = this.newName(base)
      this.#functions.set(base, name)
      this.text.append(`\nfunction ${name}${restOf(name)}`)
    }
    return name
  }
}

/** The name in `import { name }` or `export { name }`, which may be written as a string. */
export const nameOf = (node: Node): string =>
  'name' in node ? String(node.name) : String((node as { value: string }).value)

export const member = (object: string, name: string): string =>
  /^[a-z_$][\w$]*$/i.test(name) ? `${object}.${name}` : `${object}[${JSON.stringify(name)}]`
