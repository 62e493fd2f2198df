import {
  allOptional,
  type Body,
  checkOptions,
  defineLoader,
  guestBuiltins,
  type LoaderContext,
  type LoaderError,
  type LoaderRequest,
  type LoaderResult,
  nameRule,
  type Parent,
  pathFrom,
  pathRule,
  type Transformed,
  types,
  wantsContent,
} from '../../src/loader/index.ts'
import { denied, failure, restingOn, withCodesOf } from '../errors.ts'
import { timeoutRule } from '../http-client.ts'
import { isHttp, isRemote, urlOf } from '../urls.ts'
import { openApplication } from './application.ts'
import { archiveSource, assetBytes, fileBytes } from './archive.ts'
import { folderSource } from './folder.ts'
import { filesRule, memorySource } from './memory.ts'
import { hasScheme, isPath, Origin, originRule } from './origin.ts'
import { serverSource } from './server.ts'
import { type AppSource, badOption, type Content } from './source.ts'

const sourceRules = allOptional({
  folder: pathRule,
  archive: pathRule,
  files: filesRule,
  server: ['an http: or https: URL', (value) => /^https?:\/\//i.test(String(value)) && URL.canParse(String(value))],
  /** Of a single executable, holding an archive. */
  asset: nameRule,
})

const checkAppOptions = (options: unknown) =>
  checkOptions(options, { ...sourceRules, ...allOptional({ timeout: timeoutRule, origin: originRule }) })

/**
 * Loads a bundler's output under an origin of its own. docs/applications.md has its rules.
 *
 *     { use: 'loadline:app', options: { archive: './app.zip' } }
 */
export default defineLoader((given, _host, context) => {
  const options = checkAppOptions(given)
  const origin = new Origin(String(options.origin ?? 'loadline://app/'))
  const application = openApplication(origin, openSource(options, context))
  const isFromNetwork = (referrer: string | null) => referrer !== null && !origin.has(referrer) && isRemote(referrer)

  /** Applies the page's import map, to the application's modules and to the remote ones that they bring in. */
  async function resolve(request: LoaderRequest, parent: Parent): Promise<LoaderResult> {
    const { referrer } = request
    const written = await application.rebase(request.specifier, referrer)
    const base = referrer === null ? undefined : isFromNetwork(referrer) ? referrer : baseOf(referrer)
    const map = base === undefined ? undefined : await application.importMap()
    if (!map) return find({ ...request, specifier: written }, parent)
    // The root asks for each script's `src`, which no map changes.
    const specifier = (referrer === origin.root ? undefined : map.resolve(written, base)) ?? written
    const found = await find({ ...request, specifier }, parent)
    if (!map.hasIntegrity) return found
    let checked: Transformed | undefined
    await map.checkIntegrity([urlOf(specifier, base)?.href, found.key], async () => {
      checked ??= await read(found)
      return checked?.code as Content | undefined
    })
    // A second read could give other bytes.
    return checked ? { ...found, body: checked.code, basis: checked.basis } : found
  }

  async function find(request: LoaderRequest, parent: Parent): Promise<LoaderResult> {
    const { referrer, specifier } = request
    if (isFromNetwork(referrer)) return parent.resolve(request)
    const base = referrer === null ? undefined : baseOf(referrer)
    const isOwnPath = isPath(specifier) && !specifier.startsWith('//') && (base !== undefined || referrer === null)
    if (isOwnPath || origin.has(specifier)) {
      const address = origin.locate(specifier, base)
      if (wantsContent(request.attributes)) return application.fileAt(address)
      return base === undefined && address.path === '' ? entry(request, parent) : application.moduleAt(address)
    }
    if (base !== undefined && isHttp(specifier)) {
      return parent.resolve(request).catch((error: LoaderError) => {
        throw error.loader === 'loadline:default' ? refusal(specifier) : error
      })
    }
    const isProvided = /^(host|data):/.test(specifier) || guestBuiltins.includes(specifier.replace(/^node:/, ''))
    if (base !== undefined && !isProvided) throw refusal(specifier)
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
    resolve(request, parent) {
      const found = restingOn(application.basisOfPage(), resolve(request, parent))
      return withCodesOf(request.kind, found)
    },
    invalidate: application.forget,
    close: application.forget,
  }
})

function openSource(options: ReturnType<typeof checkAppOptions>, { base, disk }: LoaderContext): AppSource {
  const kinds = Object.keys(sourceRules) as (keyof typeof options)[]
  const given = kinds.filter((kind) => options[kind] !== undefined)
  if (given.length !== 1) {
    throw badOption(`the options must have exactly one of ${kinds.join(', ')}, and have ${given.join(', ') || 'none'}`)
  }
  const { folder, archive, files, server, asset, timeout } = options
  if (files) return memorySource(files)
  if (server) return serverSource(String(server), timeout)
  if (folder) return folderSource(pathFrom(base, folder), disk)
  if (!archive) return archiveSource(() => assetBytes(String(asset)))
  const path = pathFrom(base, archive)
  return { ...archiveSource(() => fileBytes(path)), basisOf: () => disk.basisOf([path]) }
}

/** The body of a file, of an inline script or of the parent's result. */
async function read({ body }: LoaderResult): Promise<Transformed | undefined> {
  const own = body as (() => Promise<Transformed>) | Body | string | undefined
  if (typeof own === 'function') return own()
  return own === undefined ? own : { code: typeof own === 'string' ? own : await own.bytes() }
}

function refusal(specifier: string): Error {
  if (specifier.startsWith('node:'))
    return denied(specifier, 'an application has only the builtins that need no rights.')
  if (/^(https?:|\/\/)/i.test(specifier)) {
    return denied(
      specifier,
      'it is remote, and an application loads only its own files. Bundle it, or add loadline:http.',
    )
  }
  if (hasScheme(specifier) || isPath(specifier)) return denied(specifier, "it is outside the application's origin.")
  const advice = "A bundler or an import map must resolve it. A file's path starts with ./, ../ or /."
  return failure('ERR_MODULE_NOT_FOUND', `'${specifier}' is a bare specifier. ${advice}`)
}
