import {
  type Loader,
  type LoaderFactory,
  pathOfKey,
  type Transformed,
  types,
  wantsContent,
} from '../../src/loader/index.ts'
import { compile } from './compile.ts'
import { ModuleTypes } from './module-type.ts'
import { Tsconfigs } from './tsconfigs.ts'
import { languages, type Unit } from './unit.ts'

/** Compiles TypeScript and JSX, and passes everything else on. docs/typescript.md has its rules. */
export default (function createTypeScriptLoader(): Loader {
  let tsconfigs = new Tsconfigs()
  let moduleTypes = new ModuleTypes()

  async function build(source: Omit<Unit, 'options'>, path: string | undefined): Promise<Transformed> {
    // The disk cache keys the result by these files as they are now, so it must not be made from older ones.
    const project = path === undefined ? undefined : tsconfigs.current(path)
    const unit = { ...source, options: project?.options ?? {} }
    const { code } = await compile(unit, false).catch((error: unknown) => {
      moduleTypes.doubt()
      throw error
    })
    return { code, map: async () => (await compile(unit, true)).map, files: project?.files }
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
      const type =
        moduleTypes.declared(key) ??
        moduleTypes.bySyntax(key, await body.text(), request.platform === 'node' && emitsCommonjs(key))
      const isCommonjs = type === types.commonjs
      return {
        key,
        type,
        data,
        body: async () => {
          const path = pathOfKey(key)
          return build({ key, name: path ?? key, text: await body.text(), language, isCommonjs }, path)
        },
      }
    },
    invalidate() {
      tsconfigs = new Tsconfigs()
      moduleTypes = new ModuleTypes()
    },
  }
} satisfies LoaderFactory)
