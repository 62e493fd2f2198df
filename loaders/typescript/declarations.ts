// Gathers the few files that tsc needs in order to compile one. Its whole program can be thousands of files, and each
// would be parsed for a cold run and checked for a warm one. So names are followed, from the places where a type
// changes the output, and an import that none of them passes through is left unresolved.
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import type * as TS from 'typescript6'
import { type CompilerOptions, pathOfKey } from '../../src/loader/index.ts'
import { builtinAt, type Looks } from './imports.ts'
import type { Imported } from './origins.ts'
import { languages, type Unit } from './unit.ts'

/**
 * How much of a declaration counts: whether it is a type or a value; what sort of type it comes to, such as a string
 * or an object; or its members as well.
 */
type Depth = 'kind' | 'sort' | 'members'

/** A name with the members that are taken from it, as in `a.b.c`. */
type Path = readonly string[]

/** `path` is empty for a whole module. */
interface Link {
  readonly specifier: string
  readonly path: Path
}

/** A file's names. Scopes are ignored, which at worst brings a file too many. */
interface Index {
  readonly locals: Map<string, (TS.Node | Link)[]>
  readonly exports: Map<string, (TS.Node | Link)[]>
  readonly stars: string[]
}

/** Gives nothing for a text that may not be parsed. */
export type TreeOf = (name: string, text: string) => TS.SourceFile | undefined

const indexes = new WeakMap<TS.SourceFile, Index>()

export class Declarations {
  /** For each file, the names of those that its specifiers lead to. */
  readonly files = new Map<TS.SourceFile, Map<string, string>>()
  /** Whether one of the doubtful imports is a `const enum` that is only declared. */
  hasAmbientEnum = false
  readonly #ts: typeof TS
  readonly #treeOf: TreeOf
  readonly #looks: Looks
  readonly #root: TS.SourceFile
  readonly #key: string
  readonly #options: CompilerOptions
  readonly #followed = new Set<string>()

  constructor(ts: typeof TS, treeOf: TreeOf, looks: Looks, root: TS.SourceFile, { key, settings }: Unit) {
    this.#ts = ts
    this.#treeOf = treeOf
    this.#looks = looks
    this.#root = root
    this.#key = key
    this.#options = settings.options
    this.files.set(root, new Map())
  }

  gather(doubtful: readonly Imported[]): void {
    for (const { specifier, name } of doubtful) this.#followLink(this.#root, { specifier, path: [name] }, 'kind')
    this.#seek(this.#root)
  }

  /** Finds the places where the output depends on what a name means. */
  #seek(node: TS.Node): void {
    const ts = this.#ts
    if (ts.isEnumDeclaration(node)) this.#followIn(this.#root, node, 'sort')
    if (ts.isImportEqualsDeclaration(node)) this.#followIn(this.#root, node.moduleReference, 'kind')
    if (ts.isExportAssignment(node) && node.isExportEquals) this.#followName(this.#root, node.expression, 'kind')
    if (ts.isClassLike(node) && this.#options.emitDecoratorMetadata) {
      const isDecorated = (part: TS.Node) => ts.canHaveDecorators(part) && ts.getDecorators(part) !== undefined
      for (const member of node.members) {
        const parameters = ts.isFunctionLike(member) ? member.parameters : []
        // A getter and its setter share their metadata.
        const isShared = ts.isAccessor(member) || (ts.isConstructorDeclaration(member) && isDecorated(node))
        if (!isShared && ![member, ...parameters].some(isDecorated)) continue
        for (const { type } of [member as { type?: TS.Node }, ...parameters]) if (type) this.#followAnnotation(type)
      }
    }
    ts.forEachChild(node, (child) => this.#seek(child))
  }

  /** Metadata has `Box` for `Box<Content>`. */
  #followAnnotation(type: TS.Node): void {
    const ts = this.#ts
    if (ts.isTypeReferenceNode(type)) this.#followName(this.#root, type.typeName, 'sort')
    else ts.forEachChild(type, (part) => this.#followAnnotation(part))
  }

  #followIn(file: TS.SourceFile, node: TS.Node, depth: Depth): void {
    const ts = this.#ts
    if (ts.isBlock(node) || ts.isDecorator(node) || this.#followName(file, node, depth)) return
    const isObject =
      ts.isClassLike(node) || ts.isInterfaceDeclaration(node) || ts.isTypeLiteralNode(node) || ts.isFunctionLike(node)
    if (depth !== 'members' && (isObject || ts.isModuleDeclaration(node))) return
    const computes =
      ts.isIndexedAccessTypeNode(node) ||
      ts.isConditionalTypeNode(node) ||
      ts.isTypeOperatorNode(node) ||
      ts.isTypeQueryNode(node) ||
      (node as TS.NodeWithTypeArguments).typeArguments !== undefined
    const inner = computes ? 'members' : depth
    if (ts.isImportTypeNode(node) && ts.isLiteralTypeNode(node.argument) && ts.isStringLiteral(node.argument.literal)) {
      const path = (node.qualifier && pathOf(ts, node.qualifier)) ?? []
      this.#followLink(file, { specifier: node.argument.literal.text, path }, inner)
    }
    const { name } = node as TS.NamedDeclaration
    const declares = name && ts.isIdentifier(name) && !ts.isShorthandPropertyAssignment(node)
    ts.forEachChild(node, (child) => (declares && child === name ? undefined : this.#followIn(file, child, inner)))
  }

  /** False if `node` is no name. */
  #followName(file: TS.SourceFile, node: TS.Node, depth: Depth): boolean {
    const [name, ...members] = pathOf(this.#ts, node) ?? []
    if (name !== undefined && this.#isNew(file, ['local', name, ...members], depth)) {
      this.#followAll(file, indexOf(this.#ts, file).locals.get(name) ?? [], members, depth)
    }
    return name !== undefined
  }

  #followAll(file: TS.SourceFile, meanings: readonly (TS.Node | Link)[], members: Path, depth: Depth): void {
    const { locals } = indexOf(this.#ts, file)
    for (const meaning of meanings) {
      if ('specifier' in meaning) {
        this.#followLink(file, { ...meaning, path: [...meaning.path, ...members] }, depth)
        continue
      }
      if (depth === 'kind' && isAmbientEnum(this.#ts, meaning, file)) this.hasAmbientEnum = true
      // The index has the members of a namespace among the file's own names.
      const path = this.#ts.isModuleDeclaration(meaning) ? members : pathOf(this.#ts, meaning, members)
      if (!path) {
        if (depth !== 'kind') this.#followIn(file, meaning, members.length > 0 ? 'members' : depth)
      } else if (path[0] !== undefined && this.#isNew(file, ['local', ...path.slice(0, maxMembers)], depth)) {
        this.#followAll(file, locals.get(path[0]) ?? [], path.slice(1), depth)
      }
    }
  }

  #followLink(file: TS.SourceFile, { specifier, path }: Link, depth: Depth): void {
    const target = this.#resolve(file, specifier)
    if (!target) return
    this.files.get(file)?.set(specifier, target.fileName)
    if (!this.files.has(target)) this.files.set(target, new Map())
    if (!this.#isNew(target, ['export', ...path.slice(0, maxMembers)], depth)) return
    const { exports, stars } = indexOf(this.#ts, target)
    const [name, ...members] = path
    this.#followAll(target, exports.get('export=') ?? [], name === 'default' ? members : path, depth)
    if (name === undefined) {
      if (depth !== 'members') return
      this.#followAll(target, [...exports.values()].flat(), [], depth)
      for (const star of stars) this.#followLink(target, { specifier: star, path }, depth)
    } else if (exports.has(name)) this.#followAll(target, exports.get(name) ?? [], members, depth)
    else {
      const giver = this.#starThatGives(target, name, new Set([target]))
      if (giver) this.#followLink(target, { specifier: giver, path }, depth)
    }
  }

  /** Two stars cannot both give a name, so a search that succeeds need not be remembered. */
  #starThatGives(file: TS.SourceFile, name: string, seen: Set<TS.SourceFile>): string | undefined {
    const { basis } = this.#looks
    const giver = indexOf(this.#ts, file).stars.find((star) => {
      const target = this.#resolve(file, star)
      if (!target || seen.has(target)) return false
      return indexOf(this.#ts, target).exports.has(name) || this.#starThatGives(target, name, seen.add(target))
    })
    if (giver) this.#looks.basis = basis
    return giver
  }

  #isNew(file: TS.SourceFile, path: Path, depth: Depth): boolean {
    return this.#followed.size < this.#followed.add(JSON.stringify([file.fileName, path, depth])).size
  }

  /** The source that a specifier leads to, or else its declarations. */
  #resolve(file: TS.SourceFile, specifier: string): TS.SourceFile | undefined {
    const looks = this.#looks
    const referrer = file === this.#root ? this.#key : pathToFileURL(file.fileName).href
    const from = pathOfKey(referrer)
    // A policy is not asked about looks, and what it hides must not show in the output.
    if (from === undefined || (looks.isUntrusted && looks.modules.context.hasPolicy)) return undefined
    const runs = file.isDeclarationFile && specifier[0] === '.' ? undefined : looks.find(referrer, specifier)
    const builtin = runs?.key.startsWith('node:') ? runs.key.slice('node:'.length) : undefined
    const found = languages.has(runs?.type ?? '')
      ? runs
      : this.#declarationsOf(builtin ? `@types/node/${builtin}` : specifier, from)
    if (found?.key === this.#key) return this.#root
    const text = found && looks.textOf(found)
    if (text !== undefined) return this.#treeOf(pathOfKey(found?.key ?? '') as string, text)
    return builtin && !looks.isUntrusted ? this.#standIn(file, specifier, builtin) : undefined
  }

  #declarationsOf(specifier: string, from: string): ReturnType<Looks['find']> {
    const ts = this.#ts
    const looks = this.#looks
    const { paths, baseUrl, rootDirs, customConditions } = this.#options
    const options = { paths, baseUrl, rootDirs, customConditions, pathsBasePath: '/' } as TS.CompilerOptions
    const { resolvedModule } = ts.resolveModuleName(
      specifier,
      from,
      { ...options, moduleResolution: ts.ModuleResolutionKind.Bundler },
      {
        directoryExists: (path) =>
          looks.attempt(() => looks.modules.context.disk.locate(resolve(path)))?.kind === 'folder',
        fileExists: (path) => looks.fileAt(resolve(path)) !== undefined,
        readFile: (path) => looks.textOf(looks.fileAt(resolve(path)) ?? { key: '' }),
      },
    )
    const found = resolvedModule && looks.fileAt(resolve(resolvedModule.resolvedFileName))
    return languages.has(found?.type ?? '') ? found : undefined
  }

  /** Without Node's own declarations, a name that a builtin lacks is taken for an interface. */
  #standIn(file: TS.SourceFile, specifier: string, builtin: string): TS.SourceFile | undefined {
    const { locals, exports } = indexOf(this.#ts, file)
    const links = [...locals.values(), ...exports.values()].flat().filter((meaning) => 'specifier' in meaning)
    const values = builtinAt(`node:${builtin}`)
    const names = links.flatMap((link) => (link.specifier === specifier ? link.path : []))
    const types = names.filter((name) => !(name in values)).map((name) => `export interface ${name} {}`)
    return this.#treeOf(`${file.fileName}/${builtin}.d.ts`, types.join('\n'))
  }
}

/** Aliases that lead to each other could add members without end. */
const maxMembers = 8

function isAmbientEnum(ts: typeof TS, node: TS.Node, file: TS.SourceFile): boolean {
  const flags = ts.isEnumDeclaration(node) ? ts.getCombinedModifierFlags(node) : 0
  return (flags & ts.ModifierFlags.Const) > 0 && (file.isDeclarationFile || (flags & ts.ModifierFlags.Ambient) > 0)
}

function pathOf(ts: typeof TS, node: TS.Node, members: Path = []): Path | undefined {
  if (ts.isIdentifier(node)) return [node.text, ...members]
  if (ts.isQualifiedName(node)) return pathOf(ts, node.left, [node.right.text, ...members])
  return ts.isPropertyAccessExpression(node) ? pathOf(ts, node.expression, [node.name.text, ...members]) : undefined
}

function indexOf(ts: typeof TS, file: TS.SourceFile): Index {
  const known = indexes.get(file)
  if (known) return known
  const index: Index = { locals: new Map(), exports: new Map(), stars: [] }
  const { locals, exports, stars } = index
  const add = (names: Index['locals'], name: string, meaning: TS.Node | Link): void =>
    void names.set(name, [...(names.get(name) ?? []), meaning])
  const textOf = (literal: TS.Node | undefined): string => (literal as TS.StringLiteral | undefined)?.text ?? ''

  function visit(node: TS.Node, specifier: string): void {
    const link = (...path: Path): Link => ({ specifier, path })
    if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) {
      if (ts.isExportDeclaration(node) && !node.exportClause) stars.push(textOf(node.moduleSpecifier))
      ts.forEachChild(node, (child) => visit(child, textOf(node.moduleSpecifier)))
      return
    }
    if (ts.isImportClause(node) && node.name) add(locals, node.name.text, link('default'))
    else if (ts.isNamespaceImport(node)) add(locals, node.name.text, link())
    else if (ts.isNamespaceExport(node)) add(exports, node.name.text, link())
    else if (ts.isImportSpecifier(node)) add(locals, node.name.text, link((node.propertyName ?? node.name).text))
    else if (ts.isExportSpecifier(node)) {
      const original = node.propertyName ?? node.name
      add(exports, node.name.text, specifier ? link(original.text) : original)
    } else if (ts.isExportAssignment(node)) add(exports, node.isExportEquals ? 'export=' : 'default', node.expression)
    else if (ts.isDeclarationStatement(node) || ts.isVariableDeclaration(node)) {
      const aliased = ts.isImportEqualsDeclaration(node) ? node.moduleReference : node
      const meaning = ts.isExternalModuleReference(aliased)
        ? { specifier: textOf(aliased.expression), path: [] }
        : aliased
      const flags = ts.getCombinedModifierFlags(node)
      const name = textOf(node.name)
      add(locals, name, meaning)
      if (flags & ts.ModifierFlags.Default) add(exports, 'default', meaning)
      else if (flags & ts.ModifierFlags.Export || file.isDeclarationFile) add(exports, name, meaning)
    }
    ts.forEachChild(node, (child) => visit(child, specifier))
  }
  visit(file, '')
  indexes.set(file, index)
  return index
}
