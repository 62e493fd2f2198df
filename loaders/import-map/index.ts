import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import {
  checkOptions,
  defineLoader,
  isName,
  isRecord,
  type LoaderRequest,
  optional,
  pathFrom,
  pathOfKey,
  wantsContent,
} from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import { ImportMap } from '../import-maps.ts'
import { isHttp, urlOf } from '../urls.ts'

export interface ImportMapOptions {
  /** The map, or its file as a path from the root or a `file:` URL. */
  map: string | URL | object
  /** What the map's relative URLs start from. Default: the map's file, or else the root. */
  baseURL?: string | URL
}

/**
 * Rewrites specifiers as a browser does, and passes on those that the map does not name.
 *
 *     { use: 'loadline:import-map', options: { map: { imports: { 'lib/': './src/lib/' } } } }
 */
export default defineLoader<ImportMapOptions>((options, _host, { base }) => {
  checkOptions(options, {
    map: ['an import map, or the path of one', (value) => isRecord(value) || isName(value) || value instanceof URL],
    baseURL: optional(['an absolute URL', (value) => URL.canParse(String(value))]),
  })
  const { map: given, baseURL } = options
  const isFile = typeof given === 'string' || given instanceof URL
  const file = isFile ? pathFrom(base, given) : undefined
  const mapBase = String(baseURL ?? pathToFileURL(file ?? join(base, '/')))
  const load = () => new ImportMap().add(file ? readMapFile(file) : given, mapBase, file ?? 'the option map')
  let current: ImportMap | undefined

  return {
    async resolve(request, parent) {
      current ??= load()
      const map = current
      const specifier = rewrite(map, request)
      const found = await parent.resolve({ ...request, specifier })
      const { body } = found
      if (map.hasIntegrity) {
        const requested = urlOf(specifier, request.referrer ?? undefined)
        await map.checkIntegrity([requested?.href, found.key], async () => body?.bytes())
      }
      // An edit of the map can change what any module imports.
      return file && body && !wantsContent(request.attributes)
        ? { ...found, body: { code: body, files: [file] } }
        : found
    },
    invalidate() {
      current = undefined
    },
  }
})

function rewrite(map: ImportMap, { referrer, specifier, kind }: LoaderRequest): string {
  // An entry point's URL is like a script's `src`, which no map changes.
  if (referrer === null)
    return (urlOf(specifier, 'file:///') ? undefined : map.resolve(specifier, undefined)) ?? specifier
  const mapped = map.resolve(specifier, referrer)
  if (mapped) return (kind === 'require' && pathOfKey(mapped)) || mapped
  return (isHttp(referrer) ? urlOf(specifier, referrer)?.href : undefined) ?? specifier
}

function readMapFile(file: string): string {
  try {
    return new TextDecoder().decode(readFileSync(file))
  } catch (cause) {
    const message = `Cannot read the import map ${file}: ${(cause as Error).message}`
    throw failure('ERR_INVALID_IMPORT_MAP', message, cause)
  }
}
