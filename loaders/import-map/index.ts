import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import {
  type Basis,
  checkOptions,
  defineLoader,
  isRecord,
  type LoaderRequest,
  type LoaderResult,
  optional,
  type Parent,
  pathFrom,
  pathOfKey,
  pathRule,
  wantsContent,
} from '../../src/loader/index.ts'
import { failure, restingOn } from '../errors.ts'
import { ImportMap } from '../import-maps.ts'
import { isHttp, urlOf } from '../urls.ts'

/**
 * Rewrites specifiers as a browser does, and passes on those that the map does not name.
 *
 *     { use: 'loadline:import-map', options: { map: { imports: { 'lib/': './src/lib/' } } } }
 */
export default defineLoader((options, _host, { base, disk }) => {
  const { map: given, baseURL } = checkOptions(options, {
    map: ['an import map, or the path of one', (value) => isRecord(value) || pathRule[1](value)],
    baseURL: optional(['an absolute URL', (value) => URL.canParse(String(value))]),
  })
  const file = typeof given === 'string' || given instanceof URL ? pathFrom(base, given) : undefined
  const mapBase = String(baseURL ?? pathToFileURL(file ?? join(base, '/')))
  let current: [ImportMap, Basis] | undefined

  function load(): ImportMap {
    let source = given
    try {
      if (file) source = new TextDecoder().decode(disk.read(file))
    } catch (cause) {
      throw failure('ERR_INVALID_IMPORT_MAP', `Cannot read the import map ${file}: ${(cause as Error).message}`, cause)
    }
    return new ImportMap().add(source, mapBase, file ?? 'the option map')
  }

  async function resolveBy(map: ImportMap, request: LoaderRequest, parent: Parent): Promise<LoaderResult> {
    const specifier = rewrite(map, request)
    const found = await parent.resolve({ ...request, specifier })
    const { body } = found
    if (map.hasIntegrity) {
      const requested = urlOf(specifier, request.referrer ?? undefined)
      await map.checkIntegrity([requested?.href, found.key], async () => body?.bytes())
    }
    // An edit of the map can change what any module imports.
    return file && body && !wantsContent(request.attributes) ? { ...found, body: { code: body, files: [file] } } : found
  }

  return {
    resolve(request, parent) {
      current ??= disk.track(load)
      const [map, basis] = current
      return restingOn(basis, resolveBy(map, request, parent))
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
