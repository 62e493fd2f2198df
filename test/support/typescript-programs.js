// Programs whose output is compared with that of their tsc build, or with tsx's. None says what it should print.
// The entry is main.ts. `needs` lists the traits that a configuration must have, and an entry may export `done`.

const interopPackages = {
  'node_modules/marked/index.js': `Object.defineProperty(exports, '__esModule', { value: true })
    exports.default = 'default'; exports.named = 'named'`,
  'node_modules/callable/index.js': `module.exports = Object.assign(() => 'called', { ['na' + 'med']: 'named' })`,
}

/** Prints each piece of metadata as it is applied. */
const reflecting = `const show = (type: any): string => (Array.isArray(type) ? \`[\${type.map(show)}]\` : String(type?.name))
  ;(Reflect as any).metadata = (key: string, type: unknown) => (_: unknown, member?: string) => {
    console.log(\`\${member} \${key} \${show(type)}\`)
  }
  export const mark = (..._: any[]): any => {}`

const kinds = `export enum Colour { Red = 'red', Blue = 'blue' }
  export enum Size { Small, Large }
  export enum Mixed { One = 1, Two = 'two' }
  export const enum Flag { On = 1 << 3, Off = 0 }
  export interface Shape { sides: number; label: string }
  export interface Callable { (): void }
  export type Id = string
  export type Count = Shape['sides']
  export type Names = string[]
  export type Maybe<T> = T | null
  export const Role = { Admin: 'admin', Guest: 'guest' } as const
  export type Role = (typeof Role)[keyof typeof Role]
  export class Box<T = unknown> { content?: T }
  export namespace Inner { export type Yes = boolean; export class Deep {} }
  export default interface Plain {}`

export const programs = {
  'names of classes and functions': {
    'main.ts': `import anonymous from './function.js'
      import Anonymous from './class.js'
      export function handler() { return function handler() {} }
      export class User { static self = User; static label = this.name; copy() { return new User() } }
      export const arrow = () => {}, Expression = class {}
      export let late: Function
      function shadow(User = class {}) { class handler {} return [User.name, handler.name] }
      console.log([handler().name, User.self.name, User.label, arrow.name, Expression.name, ...shadow()].join())
      console.log(anonymous.name, Anonymous.name)`,
    'function.ts': 'export default async function* () {}',
    'class.ts': 'export default class extends Array {}',
  },
  'live bindings, through every kind of write': {
    'main.ts': `import * as all from './state.js'
      import { a, b, alias, c, write, swapped } from './state.js'
      import { again, renamed, nested } from './barrel.js'
      const show = () => console.log(JSON.stringify({ a, b, alias, c, again, renamed, n: nested.a, f: swapped() }))
      show(); console.log(write()); show()
      console.log(Object.keys(all).join(), all.first, all.second, all.rest?.r, all.inBlock, all['not a name'])`,
    'state.ts': `export let a = 1, b = a + 1
      let c = 0
      export const { first, second = first } = { first: 5, second: undefined }, { ...rest } = { r: 1 }
      function swapped() { return 'before' }
      export function write() {
        const results = [a++, ++c, c--, (b += 2), (c ||= 7)]
        ;[a, c] = [a + 10, c + 10]
        ;({ b, c = 1 } = { b: b * 2, c: c * 2 })
        for (let a = 0; a < 3; a++);
        // @ts-ignore
        swapped = () => 'after'
        return results.join()
      }
      if (a) { var inBlock = 'block' }
      export { b as alias, c, swapped, inBlock, first as 'not a name' }`,
    'barrel.ts': `import { c } from './state.js'
      export { c as again }
      export { a as renamed } from './state.js'
      export * as nested from './state.js'`,
  },
  'scopes that hide an import': {
    'main.ts': `import { x, self, tag } from './x.js'
      export const y = 'export'
      const seen: unknown[] = [{ x }.x, { x: 1 }.x, { [x]: 2 }[x], self() === undefined, tag\`\` === undefined]
      function parameter(x = 'parameter', read = () => y) { var y = 'var'; return [x, read(), y] }
      function hoisted() { { var x: any } return x }
      try { throw 'caught' } catch (x) { seen.push(x) }
      for (const x of ['loop']) seen.push(x)
      switch (x) { case 'import': let x = 'case'; seen.push(x) }
      x: for (;;) break x
      class A { x = x; static { const x = 'static'; seen.push(x) } [y]() { return y } }
      const named = function x() { return typeof x }, Named = class x { static type = typeof x }
      const own = (exports: string, require: string) => exports + require + (({ y }) => y)({ y: 1 })
      console.log([seen, parameter(), hoisted(), new A().x, new A().export(), named(), Named.type, own('e', 'r')].join())`,
    'x.ts': `export const x: string = 'import'
      export function self(this: unknown) { return this }
      export const tag = function (this: unknown, _: unknown) { return this }`,
  },
  'the order of statements and imports': {
    'main.ts': `console.log('first')
      import './effect.js'
      console.log('second')
      import { value } from './value.js'
      import { Unused } from './unused.js'
      import {} from './unused.js'
      export * from './star.js'
      console.log(value)`,
    'effect.ts': "console.log('effect'); export {}",
    'value.ts': "console.log('value'); export const value = 1",
    'unused.ts': "console.log('unused'); export class Unused {}",
    'star.ts': "console.log('star'); export const star = 1",
  },
  'a cycle with hoisted functions': {
    'main.ts': `import { early } from './back.js'
      export function hoisted() { return 'hoisted' }
      export default function named() { return 'default' }
      console.log(early)`,
    'back.ts': "import named, { hoisted } from './main.js'; export const early = hoisted() + named()",
  },
  'strict mode': {
    'main.ts': `import './script.js'; import './types.js'
      console.log((function (this: unknown) { return typeof this })())`,
    'script.ts': 'console.log((function (this: unknown) { return typeof this })())',
    'types.ts': 'export interface Only {}\nconsole.log((function (this: unknown) { return typeof this })())',
  },
  'exports that a test replaces': {
    needs: ['commonjs'],
    'main.ts': `import * as clock from './clock.js'
      import { report } from './report.js'
      Object.assign(clock, { now: () => 'fake now', zone: () => 'fake zone', Clock: 'fake class' })
      console.log(report(), clock.inside(), JSON.stringify(Object.getOwnPropertyDescriptor(clock, 'now')))`,
    'clock.ts': `export function now() { return 'now' }
      export const zone = () => 'zone'
      export class Clock {}
      export const inside = () => [now(), zone(), typeof Clock].join()`,
    'report.ts':
      "import { now, zone, Clock } from './clock.js'; export const report = () => [now(), zone(), Clock].join()",
  },
  'defaults and namespaces of CommonJS': {
    needs: ['interop'],
    ...interopPackages,
    'main.ts': `import marked, { named } from 'marked'
      import callable from 'callable'
      import * as all from 'callable'
      import { default as again, spread } from './again.js'
      console.log(typeof marked, named, callable(), typeof all, typeof all.default, typeof again, typeof spread.default)
      export const done = Promise.all([import('marked'), import('callable'), import('./lazy.js')]).then((loaded) => {
        console.log(loaded.map((namespace) => typeof namespace.default).join())
      })`,
    'again.ts': "export { default } from 'marked'; export * as spread from 'callable'",
    'lazy.ts': "export default 'lazy'",
  },
  'a namespace that is called, without esModuleInterop': {
    needs: ['noInterop'],
    ...interopPackages,
    'main.ts': `import * as callable from 'callable'
      import marked from 'marked'
      console.log(callable(), marked)
      export const done = import('callable').then((loaded) => console.log(typeof loaded))`,
  },
  'import() of what has run, and of what is missing': {
    'main.ts': `import { token } from './token.js'
      const name = './token.js'
      export const done = import(name)
        .then((loaded) => console.log(loaded.token === token))
        .then(() => import(\`./\${'absent'}.js\`))
        .catch((error) => console.log(/MODULE_NOT_FOUND/.test(error.code)))
      console.log('before')`,
    'token.ts': 'export const token = {}',
  },
  'import x = require()': {
    'node_modules/dual/package.json': { exports: { import: './index.mjs', require: './index.cjs' } },
    'node_modules/dual/index.mjs': "export default 'import'",
    'node_modules/dual/index.cjs': "module.exports = 'require'",
    'main.ts': `import dual = require('dual')
      import library = require('./library.mjs')
      import unused = require('./absent.js')
      import assigned = require('./assigned.cjs')
      console.log(dual, library.size, library.default, assigned(), assigned.extra)`,
    'library.mts': "export const size = 1; export default 'other'",
    'assigned.cts': `export = run
      function run(this: unknown) { return typeof this }
      namespace run { export const extra = 'extra' }`,
  },
  'an .mts file beside CommonJS': {
    needs: ['commonjs', 'followsNode'],
    'main.ts': "export const done = import('./module.mjs')",
    'module.mts': "import all, { named } from './common.js'; console.log(typeof all, all.default, named)",
    'common.ts': "export default 'default'; export const named = 'named'",
  },
  'types that are exported again without the keyword': {
    'node_modules/typed/package.json': {
      type: 'module',
      types: 'types/main.d.ts',
      exports: { types: './types/main.d.ts', default: './main.js' },
    },
    'node_modules/typed/main.js': 'export const real = 1',
    'node_modules/typed/types/main.d.ts': "export * from './more.js'; export declare const real: 1",
    'node_modules/typed/types/more.d.ts': 'export interface Typed {}',
    'node_modules/@types/untyped/package.json': {},
    'node_modules/untyped/index.js': 'exports.plain = 2',
    'node_modules/@types/untyped/index.d.ts': 'export interface Options {} export const plain: 2',
    'main.ts': `import * as barrel from './barrel.js'
      import * as second from './second.js'
      console.log(Object.keys(barrel).join(), Object.keys(second).join())`,
    'barrel.ts': `import Plain, { Id, Colour, Inner } from './kinds.js'
      export { Shape, Box, Role, Names as Renamed, default as Default } from './kinds.js'
      export { Id, Colour }
      export { Silent } from './silent.js'
      export { Declared } from './declared.js'
      export { Typed, real } from 'typed'
      export { Options, plain } from 'untyped'
      export { Starred, starred } from './star.js'
      export import Deep = Inner.Deep
      export import Yes = Inner.Yes
      export default Plain`,
    'second.ts': "export { Shape, Box, Starred, default } from './barrel.js'",
    'silent.ts': "console.log('must not run'); export type Silent = 1",
    'declared.d.ts': 'export interface Declared {}',
    'star.ts': "export * from './kinds.js'; export * from './starred.js'; export * from './star.js'",
    'starred.ts': 'interface Starred {}; const starred = 1; export { Starred, starred }',
    'kinds.ts': kinds,
  },
  'enums made from constants and from other files': {
    'main.ts': `import { Colour, Size, Flag } from './barrel.js'
      import * as all from './kinds.js'
      import { PREFIX } from './constants.js'
      const OPEN = 'open', BASE = 10
      enum Local { Open = OPEN, Shut = \`\${OPEN}-not\`, Joined = PREFIX + '/x', Base = BASE, Next }
      enum Foreign { Red = Colour.Red, Blue = all.Colour['Blue'], Large = Size.Large, After, On = Flag.On }
      enum Computed { Length = 'abc'.length, Twice = Length * 2, Minus = -1, Shifted = 1 << 4 }
      enum Merged { A }
      enum Merged { B = 2 }
      console.log(JSON.stringify([Local, Foreign, Computed, Merged, all.Mixed]))`,
    'barrel.ts': "export * from './kinds.js'",
    'constants.ts': "import { ROOT } from './root.js'; export const PREFIX = `${ROOT}/v1`",
    'root.ts': "export const ROOT = '/api'",
    'kinds.ts': kinds,
  },
  'const enums that do not exist when the program runs': {
    needs: ['wholeProgram'],
    'node_modules/codes/package.json': {},
    'node_modules/codes/index.js': '',
    'node_modules/codes/index.d.ts': 'export declare const enum Code { Gone = 410 }',
    'main.ts': `import { Ambient } from './ambient.js'
      import { Again } from './again.js'
      import { Code } from 'codes'
      import { early } from './cycle.js'
      import './whole.js'
      declare const enum Here { A = 'here' }
      console.log(Ambient.A, Again['b'], Code.Gone, Here.A, Later.A, early)
      export const enum Later { A = 7 }`,
    'ambient.d.ts': "export const enum Ambient { A = 'a', b = 2 }",
    'whole.ts': `import * as ambient from './ambient.js'
      import * as codes from 'codes'
      console.log(ambient.Ambient.b, codes.Code['Gone'])`,
    'again.ts': "export { Ambient as Again } from './ambient.js'",
    'cycle.ts': "import { Later } from './main.js'; export const early = Later.A",
  },
  'declared const enums, by any name and any import': {
    needs: ['wholeProgram'],
    'main.ts': `import './lower.js'
      import './spread.js'
      import './whole.js'
      import './by-default.js'
      import './product.js'`,
    'lower.ts': "import { level, état } from './ambient.js'; console.log(level.high, état['a b'])",
    'spread.ts': "import * as all from './ambient.js'; console.log([...all.état.word].join())",
    'whole.ts': "import * as all from './source.js'; console.log(all.Declared.A)",
    'by-default.ts': "import Default from './ambient.js'; console.log(Default.A)",
    'product.ts': "import { level as Level } from './ambient.js'; console.log(2\n  * Level.high)",
    'ambient.d.ts': `export const enum level { high = 3 }
      export const enum état { 'a b' = 1, word = 'abc' }
      declare const enum Default { A = 4 }
      export default Default`,
    'source.ts': 'export declare const enum Declared { A = 5 }; export const real = 1',
  },
  'rare syntax with comments in it, or on a line that begins as comments do': {
    needs: ['wholeProgram'],
    'main.ts': `import './enum.js'
      import './star.js'
      import './equals.js'
      import './empty.js'
      import * as all from './default.js'
      console.log(Object.keys(all).join())`,
    'enum.ts': 'const A = 1; declare const /* c */ enum E { A = 2 }; console.log(E.A); export {}',
    'star.ts': `import { word } from './loud.js'
      export class A {
        * values() { enum E { A = word }; yield E }
      }
      console.log(JSON.stringify([...new A().values()]))`,
    'equals.ts': "import /* c */ all /* d */ = require('./plain.cjs'); console.log(all)",
    'plain.cts': "export /* c */ = 'plain'",
    'empty.ts': "import {\n  // unused,\n} from './silent.js'",
    'default.ts': "import { Größe } from './loud.js'; export default Größe; export const real = 1",
    'loud.ts': "export const word = 'word'; export interface Größe {}",
    'silent.ts': "console.log('must not run'); export {}",
  },
  'the raw text of a template': {
    'main.ts': 'console.log(String.raw`<script></script>`, ((parts) => parts.raw[1])`${1}</SCRIPT>`); export {}',
  },
  namespaces: {
    'main.ts': `export namespace Counter { export let count = 0; export function up() { return ++count } }
      export namespace Counter { export const start = count; export namespace Inner.Most { export const up2 = up } }
      function merged() { return merged.extra }
      namespace merged { export const extra = 'extra' }
      enum Level { Low }
      namespace Level { export const lowest = () => Level.Low }
      import Most = Counter.Inner.Most
      Most.up2()
      console.log(JSON.stringify(Counter), merged(), Level.lowest())`,
  },
  'fields and parameter properties': {
    'main.ts': `class Base { set x(_: number) { console.log('set') } y = 'base' }
      class Derived extends Base {
        x = 1
        y!: string
        declare z: string
        static unset: number
        #own = 2
        constructor(public given: number, readonly other = given + 1) { console.log('before'); super() }
        accessor held = this.#own
      }
      class Plain { first = 1; optional?: 1; constructor(private given = 2) {} }
      console.log(JSON.stringify(Object.entries(new Derived(1))), 'unset' in Derived, new Derived(1).held)
      console.log(Object.keys(new Plain()).join())`,
  },
  'ordinary fields': {
    'main.ts': `class Base { set x(_: number) { console.log('set') } y = 'base' }
      abstract class Derived extends Base { x = 1; y!: string; abstract z: 1; static unset: 1; constructor(public p = 2) { super() } }
      class Last extends Derived { ['com' + 'puted'] = 3; #own = 4; static label = this.name; last = this.#own }
      console.log(JSON.stringify(Object.entries(new Last())), 'unset' in Derived, Last.label)`,
  },
  using: {
    'main.ts': `const resource = (name: string) => ({ [Symbol.dispose]: () => console.log('close', name) })
      using top = resource('top')
      export const value = 1
      export default class Kept {}
      { using a = resource('a'), b = resource('b'); console.log(value, Kept.name) }`,
  },
  JSX: {
    'node_modules/react/package.json': { exports: { './jsx-runtime': './jsx.js' } },
    'node_modules/react/jsx.js': `exports.Fragment = 'fragment'
      exports.jsx = exports.jsxs = (tag, props, key) => ({ tag: tag.name ?? tag, props, key })`,
    'main.ts': "import './view.js'",
    'view.tsx': `const early = <p key="k">It's {'"'} &amp; require(x)</p>
      import { Part } from './part.js'
      import * as parts from './part.js'
      console.log(JSON.stringify([early, <><Part {...{ a: 1 }} /> <parts.Part /></>]))`,
    'part.tsx': 'export const Part = () => <b />',
  },
  'standard decorators': {
    needs: ['standard'],
    'main.ts': `import Anonymous from './anonymous.js'
      const log = (_: unknown, context: any) => void console.log(context.kind, String(context.name))
      const replace = (Base: any) => class Replaced extends Base {}
      class Job { static label = Job.name; @log run() {} @log static accessor count = 1; @log #hidden = 2 }
      @log class Build { static name() { return 'build' } }
      export @replace class Swapped { static self = () => Swapped.name }
      const Expression = class { @log method() {} }, Whole = @log class {}
      console.log(Job.name, Job.label, Build.name(), Swapped.self(), Expression.name, Whole.name, Anonymous.name)`,
    'anonymous.ts': 'const none = () => {}; export default @none class {}',
  },
  'decorators that are spaced oddly, or named like an annotation': {
    'main.ts': "import './apart.js'; import './tight.js'; import './named.js'",
    'apart.ts': "const d = () => console.log('apart'); export class A { @ d m() {} }",
    'tight.ts': "const d = () => console.log('tight'); export@d class A {}",
    'named.ts': "const __D__ = () => console.log('named'); export class A { @__D__ m() {} }",
  },
  'legacy decorators': {
    needs: ['legacy'],
    'main.ts': `import Default, { Invoice, Swapped } from './entity.js'
      console.log(Invoice.name, Invoice.self.name, Swapped.name, Swapped.self(), Default.name)`,
    'entity.ts': `const log = (label: string) => (target: any, ...rest: any[]) => {
        console.log(label, target.name ?? target.constructor.name, typeof rest[0], typeof rest[1])
      }
      @log('class') export class Invoice {
        static self = Invoice
        @log('field') total!: number
        @log('static') static count = 0
        constructor(@log('parameter') given?: string) {}
        @log('outer') @log('inner') method(@log('argument') _: number) {}
      }
      @((Base: any) => class Replaced extends Base {}) export class Swapped { static self() { return Swapped.name } }
      @log('default') export default class Named {}`,
  },
  'metadata of types from other files': {
    needs: ['legacy'],
    'node_modules/@types/web/package.json': {},
    'node_modules/web/index.js': 'exports.Server = class Server {}; exports.Status = { Ok: 200 }',
    'node_modules/@types/web/index.d.ts': `declare namespace web {
        interface Request {}
        class Server {}
        enum Status { Ok = 200 }
        type Verb = import('./verbs').Verb
      }
      export = web`,
    'node_modules/@types/web/verbs.d.ts': "export type Verb = 'get' | 'put'",
    'main.ts': `import { mark } from './reflecting.js'
      import Plain, { Box, Callable, Colour, Count, Id, Inner, Maybe, Mixed, Names, Role, Shape, Size } from './kinds.js'
      import type { Box as OnlyType, Colour as OnlyColour } from './kinds.js'
      import * as all from './barrel.js'
      import { Renamed } from './barrel.js'
      import { Request, Server, Status, Verb } from 'web'
      type Local = Id
      type Key = keyof Shape
      type Branded = number & { brand: 1 }
      @mark class Entity {
        constructor(a: Box, b: Shape, c: OnlyType, d: OnlyColour, e: Plain, f: Callable, g: Request, h: Server) {}
        @mark enums(a: Colour, b: Size, c: Mixed, d: Colour.Red, e: all.Flag, f: Status, g: Renamed) {}
        @mark aliases(a: Id, b: Count, c: Names, d: Maybe<string>, e: Role, f: Local, g: Key, h: Branded, i: Verb) {}
        @mark nested(a: Inner.Yes, b: Inner.Deep, c: all.Box<Id>, d: all.Shape, ...rest: Id[]): Id { return '' }
        @mark globals(a: Date, b: Map<1, 1>, c: Partial<Shape>, d: Function, e: Array<1>, f: NonNullable<Id>, g: Symbol) {}
        @mark unions(a: Id | null, b: Colour | undefined, c: Box | null, d: Id | Size, e: 1 | 2, f: Id | Local) {}
        @mark async later(): Promise<Id> { return '' }
        @mark get size(): Size { return 0 }
        @mark optional?: Colour
        @mark generic<Id>(a: Id) {}
      }`,
    'barrel.ts': "export * from './kinds.js'; export { Colour as Renamed } from './kinds.js'",
    'reflecting.ts': reflecting,
    'kinds.ts': kinds,
  },
  'decorated classes that name each other': {
    needs: ['legacy', 'commonjs'],
    'main.ts': "import { User } from './user.js'; console.log(User.name)",
    'user.ts': `import { mark } from './reflecting.js'; import { Profile } from './profile.js'
      @mark export class User { @mark profile!: Profile }`,
    'profile.ts': `import { mark } from './reflecting.js'; import { User } from './user.js'
      export class Profile { @mark user!: User }`,
    'reflecting.ts': reflecting,
  },
  'a module with its own Object, and a hashbang': {
    needs: ['esm'],
    'main.ts':
      '#!/usr/bin/env node\nconst require = 1, module = 2; export const Object = 3; console.log(require, module, Object)',
  },
}

/** Programs that tsc refuses or that Node cannot run once built, in a package with no "type". */
export const programsForTsx = {
  ...Object.fromEntries(
    ['__dirname', '__filename', 'require', 'require.cache', 'module', 'module.id', 'exports'].map((name) => [
      `a cycle and live bindings beside ${name}`,
      {
        'main.ts': `import { describe, count, add } from './other'
          export function own() { return typeof ${name} }
          add(); console.log(describe(), count)`,
        'other.ts': `import { own } from './main'
          export let count = 0
          export const add = () => count++, describe = () => own() + typeof ${name}
          console.log(own())`,
      },
    ]),
  ),
  'names and defaults from CommonJS': {
    ...interopPackages,
    'main.ts': `import marked, { named } from 'marked'
      import callable, { named as hidden, absent } from 'callable'
      import * as all from 'marked'
      import * as star from 'callable'
      import { count, add } from './counter.cjs'
      import { a, b } from './assigned'
      import { again, renamed, local } from './again'
      add()
      console.log(marked, named, callable(), hidden, absent, all.default, star.named, star.default(), count, a, b())
      console.log(again, renamed, local)
      const name = 'marked'
      export const done = Promise.all([import('marked'), import(name)]).then(([a, b]) => console.log(a.default, b.default))`,
    'counter.cjs': 'exports.count = 0; exports.add = () => exports.count++',
    'assigned.ts': 'const one: number = 1; module.exports = { a: one + 1, b() { return 3 } }',
    'again.ts': `export { default as again } from 'marked'; export { named as renamed } from 'callable'
      import local from 'marked'; export { local }`,
  },
  'words that only look like CommonJS or await': {
    'node_modules/react/package.json': { exports: { './jsx-runtime': './jsx.js' } },
    'node_modules/react/jsx.js': 'exports.jsx = () => 1',
    'main.ts': `import { text } from './view'
      import { own } from './own'
      import script from './script'
      console.log(text, own({ exports: 1 }), script)`,
    'view.tsx':
      "const view = () => <p>It's {__dirname} // module.exports = 1</p>; export const text = typeof __dirname",
    'own.ts': `declare const require: any
      export const own = (module: { exports: number }) => [module.exports, /'exports.a = /.source, typeof require].join()`,
    'script.ts': 'async function later() {\nawait 1\n}\nmodule.exports = `\nimport a from "a"\n${/`/.source}`',
  },
  'a name in a template whose lines look like comments': {
    'main.ts': 'export const banner = `/*\n * ${typeof __dirname}\n// ${typeof require}\n */`; console.log(banner)',
  },
  'a module that is not the main one': {
    'main.ts': `import { basename } from './basename'
      if (typeof require !== 'undefined' && require.main === module) console.log('started')
      console.log(basename(__filename), require('./data.json').a, basename(require.resolve('./basename')))
      export const done = Promise.resolve().then(() => console.log(require('./basename').basename === basename))`,
    'basename.ts': "export const basename = (path: string) => path.replace(/.*[\\\\/]/, '')",
    'data.json': { a: 1 },
  },
  'a file in a cycle of imports that also requires another': {
    'main.ts': "import { sum } from './sum'; export let base = 1; base++; console.log(sum())",
    'sum.ts': "import { base } from './main'; const { step } = require('./step'); export const sum = () => base + step",
    'step.ts': 'export const step = 2',
  },
  'files that require each other': {
    'main.ts': "import other = require('./other'); export function own() { return 1 } console.log(other.value())",
    'other.ts': "const main = require('./main'); export const value = () => main.own()",
  },
  "CommonJS that declares CommonJS's names, and returns early": {
    'main.ts': "import { found } from './own.cjs'; import early from './early.cjs'; console.log(found, early)",
    'own.cts': `const __dirname = 'own', { require, module } = { require: 1, module: 2 }
      export const found = [__dirname, require, module].join()`,
    'early.cts': 'module.exports = 1\nif (module.exports) return\nmodule.exports = 2',
  },
}
