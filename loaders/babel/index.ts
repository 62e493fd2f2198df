import { createRequire } from 'node:module'
import { dirname, extname, join } from 'node:path'
import type { PartialConfig, TransformOptions } from '@babel/core'
import {
  ancestors,
  booleanRule,
  checkOption,
  checkOptions,
  contains,
  defineLoader,
  isRecord,
  pathOfKey,
  realPath,
  stringsRule,
  type Transformed,
  types,
  wantsContent,
} from '../../src/loader/index.ts'
import { failure } from '../errors.ts'

type Babel = typeof import('@babel/core')

export interface BabelOptions extends TransformOptions {
  /** Of the files to compile. */
  extensions?: string[]
  /** Whether to compile files in node_modules too. */
  dependencies?: boolean
}

const endings = ['.json', '.js', '.cjs', '.mjs', '.cts']
const folderConfigs = ['.babelrc', ...endings.map((ending) => `.babelrc${ending}`), '.babelignore', 'package.json']
const rootConfigs = [...endings.map((ending) => `babel.config${ending}`), '.browserslistrc']

/**
 * Compiles with the project's own Babel and configuration.
 *
 *     { use: 'loadline:babel', pool: true, options: { extensions: ['.js', '.ts'] } }
 */
export default defineLoader<BabelOptions>(async (options, _host, { base, untrustedFrom }) => {
  checkOption('options', options, ['an object', isRecord])
  const { extensions = ['.js', '.mjs', '.cjs', '.jsx'], dependencies = false, ...settings } = options
  checkOptions({ extensions, dependencies }, { extensions: stringsRule, dependencies: booleanRule })
  if (untrustedFrom && !contains(realPath(base), untrustedFrom)) {
    const danger = `loadline:babel would run the Babel, plugins and configuration of ${base} with your full rights`
    throw failure('ERR_IMPORT_DENIED', `${danger}. If you trust the program, run it with --trust or \`trust: true\``)
  }
  const babel = loadBabel(base)
  await checkNames(babel, Object.keys(settings))

  async function compile(text: string, filename: string, isModule: boolean): Promise<Transformed> {
    const config = await babel.loadPartialConfigAsync({
      cwd: base,
      sourceType: isModule ? 'module' : 'unambiguous',
      // The command would show the colours of an error's excerpt as escapes.
      highlightCode: false,
      ...settings,
      filename,
      // loadline composes maps itself, and runs ES modules as they are.
      inputSourceMap: false as never,
      caller: { name: 'loadline', supportsStaticESM: true, supportsDynamicImport: true, supportsTopLevelAwait: true },
    })
    const files = configFiles(base, filename, config)
    if (!config) return { code: text, files }
    const transform = (sourceMaps: boolean) => babel.transformAsync(text, { ...config.options, sourceMaps })
    return { code: (await transform(false))?.code ?? text, map: async () => (await transform(true))?.map, files }
  }

  return {
    filter: {
      key: {
        include: extensions.map((ending) => `**/*${ending}`),
        exclude: dependencies ? [] : './**/node_modules/**',
      },
    },
    async resolve(request, parent) {
      const found = await parent.resolve(request)
      const { body } = found
      const path = pathOfKey(found.key)
      if (!body || !path || !extensions.includes(extname(path)) || wantsContent(request.attributes)) return found
      if (!dependencies && /[\\/]node_modules[\\/]/.test(path.startsWith(base) ? path.slice(base.length) : path))
        return found
      // The type stays, so that loadline finishes any JSX or TypeScript that the configuration leaves.
      return { ...found, body: async () => compile(await body.text(), path, found.type === types.javascript) }
    },
  }
})

function loadBabel(base: string): Babel {
  const fromProject = createRequire(join(base, '_'))
  try {
    fromProject.resolve('@babel/core')
  } catch (cause) {
    const message = `loadline:babel needs Babel. Run "npm install --save-dev @babel/core" in ${base}`
    throw failure('ERR_MODULE_NOT_FOUND', message, cause)
  }
  return fromProject('@babel/core')
}

/** Babel would refuse them only with the first file, and a misspelt `extensions` may mean that none ever comes. */
async function checkNames(babel: Babel, names: string[]): Promise<void> {
  try {
    const unset = Object.fromEntries(names.map((name) => [name, undefined]))
    await babel.loadPartialConfigAsync({ ...unset, configFile: false, babelrc: false, browserslistConfigFile: false })
  } catch (cause) {
    const message = `A field of options must be extensions, dependencies or one of Babel's. ${(cause as Error).message}`
    throw failure('ERR_INVALID_ARG_VALUE', message, cause)
  }
}

/** The files that configure Babel for a file, and those that would if they existed. */
function configFiles(base: string, filename: string, config: Readonly<PartialConfig> | null): string[] {
  const files = new Set(rootConfigs.map((name) => join(base, name)))
  for (const folder of ancestors(dirname(filename)).filter(({ length }) => length >= base.length)) {
    for (const name of folderConfigs) files.add(join(folder, name))
  }
  for (const file of (config as { files?: Set<string> } | null)?.files ?? []) files.add(file)
  for (const item of [...(config?.options.presets ?? []), ...(config?.options.plugins ?? [])]) {
    const file = (item as { file?: { resolved: string } }).file?.resolved
    if (file) files.add(file)
  }
  return [...files]
}
