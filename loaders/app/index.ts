import {
  type Loader,
  type LoaderContext,
  type LoaderFactory,
  type LoaderRequest,
  type LoaderResult,
  type Parent,
  types,
  wantsContent,
} from '../../src/loader/index.ts'
import { Application } from './application.ts'
import { denied, failure } from './errors.ts'
import { hasScheme, isPath, Origin } from './origin.ts'
import { openSource, type SourceOptions } from './sources/open.ts'

export interface AppOptions extends SourceOptions {
  /** Default `loadline://app/`. */
  origin?: string | URL
}

/**
 * Loads a bundler's output under an origin of its own. docs/applications.md has its rules.
 *
 *     { use: 'loadline:app', options: { archive: './app.zip' } }
 */
export default (function createAppLoader(options: AppOptions, _host: unknown, context: LoaderContext): Loader {
  const { origin: name = 'loadline://app/', ...sourceOptions } = options
  const origin = new Origin(String(name))
  const source = openSource(sourceOptions, context.base)
  const application = new Application(origin, source)

  async function resolve(request: LoaderRequest, parent: Parent): Promise<LoaderResult> {
    const { referrer } = request
    const specifier = await application.rebase(request.specifier, referrer)
    const base = referrer === null ? undefined : baseOf(referrer)
    const isOwnPath = isPath(specifier) && !specifier.startsWith('//') && (base !== undefined || referrer === null)
    if (isOwnPath || origin.has(specifier)) {
      const address = origin.locate(specifier, base)
      if (wantsContent(request.attributes)) return application.file(address)
      return base === undefined && address.path === '' ? entry(request, parent) : application.module(address)
    }
    if (base !== undefined && !/^(host|data):/.test(specifier)) throw refusal(specifier)
    return parent.resolve(request)
  }

  /** What a referrer's paths are relative to, or `undefined` if it is not the application's. */
  function baseOf(referrer: string): string | undefined {
    if (origin.has(referrer)) return referrer
    // An application can make code itself, as a data: URL or with `new Function`, whose referrer is no URL.
    return referrer.startsWith('data:') || !hasScheme(referrer) ? origin.root : undefined
  }

  async function entry(request: LoaderRequest, parent: Parent): Promise<LoaderResult> {
    const specifiers = await application.entries()
    if (specifiers.length === 1) return resolve({ ...request, referrer: origin.root, specifier: specifiers[0] }, parent)
    const body = specifiers.map((specifier) => `import ${JSON.stringify(specifier)}\n`).join('')
    return { key: origin.root, type: types.javascript, body }
  }

  return {
    resolve: (request, parent) =>
      request.kind === 'require' ? resolve(request, parent).catch(asRequireError) : resolve(request, parent),
    invalidate: () => source.forget?.(),
    close: () => source.forget?.(),
  }
} satisfies LoaderFactory<AppOptions>)

/** CommonJS code tests for this code, around a `require` of something optional. */
function asRequireError(error: NodeJS.ErrnoException): never {
  if (error.code === 'ERR_MODULE_NOT_FOUND') error.code = 'MODULE_NOT_FOUND'
  throw error
}

function refusal(specifier: string): Error {
  if (specifier.startsWith('node:')) return denied(specifier, 'it is a Node builtin, and an application has none.')
  if (/^(https?:|\/\/)/i.test(specifier)) {
    return denied(specifier, 'it is remote, and an application loads only its own files. Bundle it.')
  }
  if (hasScheme(specifier) || isPath(specifier)) return denied(specifier, "it is outside the application's origin.")
  const advice = "A bundler or an import map must resolve it. A file's path starts with ./, ../ or /."
  return failure('ERR_MODULE_NOT_FOUND', `'${specifier}' is a bare specifier. ${advice}`)
}
