import {
  attachBasis,
  type Loader,
  type LoaderContext,
  type LoaderFactory,
  pathOfKey,
  type Transformed,
  types,
  wantsContent,
} from '../../src/loader/index.ts'
import { compile } from './compile.ts'
import { ModuleTypes } from './module-type.ts'
import { languages, type Unit } from './unit.ts'

/** Compiles TypeScript and JSX, and passes everything else on. docs/typescript.md has its rules. */
export default (function createTypeScriptLoader(_options: unknown, _host: unknown, context: LoaderContext): Loader {
  const { disk, tsconfigs } = context
  let moduleTypes = new ModuleTypes(context)

  async function build(source: Omit<Unit, 'options'>, path: string | undefined): Promise<Transformed> {
    const [project, basis] = disk.trackCurrent(() => (path === undefined ? undefined : tsconfigs.of(path)))
    const unit = { ...source, options: project?.options ?? {} }
    const { code } = await compile(unit, false).catch((error: unknown) => {
      // The cure may be an edit to a package.json.
      disk.doubt()
      throw attachBasis(error, basis)
    })
    return { code, map: async () => (await compile(unit, true)).map, basis }
  }

  /** Whether tsc would make CommonJS of a file whose package has no type. */
  function emitsCommonjs(key: string): boolean {
    const path = pathOfKey(key)
    return path !== undefined && /^(?:commonjs|node)/i.test(tsconfigs.of(path).options.module ?? '')
  }

  return {
    async resolve(request, parent) {
      const found = await parent.resolve(request)
      const { key, body, data } = found
      const language = languages.get(found.type)
      if (!language || !body || wantsContent(request.attributes)) return found
      let [type, basis] = disk.track(() => moduleTypes.declared(key))
      if (!type) {
        const [prefersCommonjs, ofTsconfig] = disk.track(() => request.platform === 'node' && emitsCommonjs(key))
        type = moduleTypes.bySyntax(key, await body.text(), prefersCommonjs)
        basis += ofTsconfig
      }
      const isCommonjs = type === types.commonjs
      return {
        key,
        type,
        data,
        basis,
        body: async () => {
          const path = pathOfKey(key)
          return build({ key, name: path ?? key, text: await body.text(), language, isCommonjs }, path)
        },
      }
    },
    invalidate() {
      moduleTypes = new ModuleTypes(context)
    },
  }
} satisfies LoaderFactory)
