import {
  attachBasis,
  type Basis,
  basisOfError,
  checkOptions,
  indirectly,
  type Loader,
  type LoaderContext,
  type LoaderFactory,
  type LoaderRequest,
  type ParentResult,
  restamped,
  type Transformed,
  types,
  wantsContent,
} from '../../src/loader/index.ts'
import { compile } from './compile.ts'
import type { Format } from './format.ts'
import { Looks, Modules } from './imports.ts'
import { compilerProcess } from './isolation.ts'
import { guestOf, languages, type Unit, unitOf } from './unit.ts'

/** Compiles TypeScript and JSX, and passes everything else on. docs/typescript.md has its rules. */
export default (function createTypeScriptLoader(options: unknown, _host: unknown, context: LoaderContext): Loader {
  checkOptions(options, {})
  const { disk } = context
  let modules = new Modules(context)

  const readerOf = async ({ key, type, body }: ParentResult, request: LoaderRequest): Promise<() => Unit> => {
    const text = (await body?.text()) ?? ''
    return () => unitOf({ key, type, text }, guestOf(request), context)
  }

  async function formatBySyntax(found: ParentResult, request: LoaderRequest): Promise<[Format, Basis]> {
    const [unit, basis] = disk.track(await readerOf(found, request))
    return [await modules.formats.bySyntax(unit), basis]
  }

  async function build(
    found: ParentResult,
    format: Format,
    ofFormat: Basis,
    request: LoaderRequest,
  ): Promise<Transformed> {
    const [unit, basis] = disk.trackCurrent(await readerOf(found, request))
    const newLooks = () => new Looks(modules, request, format === 'commonjs' ? 'require' : 'import')
    let looks = newLooks()
    try {
      let { code } = await compile(unit, format, looks, false)
      // A look may have been answered from memory, about a file that the program has since written.
      if (disk.changed(looks.basis).length > 0) {
        disk.doubt()
        looks = newLooks()
        code = (await compile(unit, format, looks, false)).code
      }
      const map = async () => (await compile(unit, format, newLooks(), true)).map
      return { code, map, basis: basis + restamped(looks.basis + indirectly(ofFormat)) }
    } catch (error) {
      // The cure may be an edit to a package.json.
      disk.doubt()
      throw attachBasis(error, basis + looks.basis + basisOfError(error))
    }
  }

  return {
    async resolve(request, parent) {
      const found = await parent.resolve(request)
      if (!languages.has(found.type) || !found.body || wantsContent(request.attributes)) return found
      const [declared, ofPackage] = disk.track(() => modules.formats.declared(found.key))
      const [format, ofTsconfig] = declared ? [declared, ''] : await formatBySyntax(found, request)
      const basis = ofPackage + ofTsconfig
      const type = format === 'commonjs' ? types.commonjs : types.javascript
      return { key: found.key, type, data: found.data, basis, body: () => build(found, format, basis, request) }
    },
    invalidate() {
      modules = new Modules(context)
    },
    close: () => compilerProcess.close(),
  }
} satisfies LoaderFactory)
