// Turns what the hooks have made of a module into a loader's result.
import type { LoaderRequest, LoaderResult, ParentResult } from '../../loader/types.ts'
import { types, wantsContent } from '../../protocol/messages.ts'
import { lexModule } from '../../protocol/source-text.ts'
import { BoundedMap, remember } from '../../system/maps.ts'
import { orNothing } from '../../system/or-nothing.ts'
import { InvalidResult } from '../result.ts'
import { otherReadingsOf } from './confinement.ts'
import type { Container, Source } from './container.ts'
import { idOf, typeOfModuleType } from './ids.ts'

/** Characters of code that are kept, so that the hooks run once for a key however often it is imported. */
const maxKept = 64 * 1024 * 1024

/** What the hooks have made. They cannot wait for a body to be wanted, since they decide its type. */
export class Outputs {
  readonly #byKey = new BoundedMap<string, Promise<Output | undefined>>(maxKept)

  of(key: string, container: Container, make: () => Promise<Source | undefined>): Promise<Output | undefined> {
    return remember(this.#byKey, key, async () => {
      const source = await make()
      this.#byKey.weigh(key, key.length + (source?.code.length ?? 0) + (source?.maps.join('').length ?? 0))
      return source && { ...source, files: [...container.files] }
    })
  }

  async resultFor(
    found: ParentResult,
    { kind, attributes }: LoaderRequest,
    container: Container,
    make: (id: string) => Promise<Source | undefined>,
  ): Promise<LoaderResult> {
    const { key, type, body } = found
    const isData = type === types.json && (kind === 'require' || attributes.type === 'json')
    if (!body || isData || type === types.addon || wantsContent(attributes)) return found
    await container.checkAllowed(otherReadingsOf(key))
    const output = await this.of(key, container, () => make(idOf(key)))
    return output ? resultOf(key, found, output) : found
  }

  clear(): void {
    this.#byKey.clear()
  }
}

type Output = Source & { readonly files: string[] }

export function resultOf(
  key: string,
  found: ParentResult | undefined,
  { code, moduleType, maps, files }: Output,
): LoaderResult {
  const type = typeOf(moduleType, code, found?.type)
  // On a server, a component's styles are an empty module.
  const isStyle = moduleType === 'css' && type === undefined
  if (!type && !isStyle) throw new InvalidResult(`a plugin gave the moduleType '${moduleType}', which no engine runs`)
  const body = () => ({ code: isStyle ? '' : code, map: maps.length > 0 ? layersOf(maps) : undefined, files })
  // The same file may be asked for as JSON too, and a key has one body.
  const ownKey = found?.type === types.json && type !== types.json ? `${key}#module` : key
  return { key: ownKey, type: type ?? types.javascript, body, data: found?.data }
}

const layersOf = (maps: readonly string[]): object => maps.map((json) => ({ json }))

function typeOf(moduleType: string, code: string, earlier: string | undefined): string | undefined {
  if (moduleType !== 'js' || earlier !== types.commonjs) return typeOfModuleType(moduleType)
  return orNothing(() => lexModule(code)[3]) ? types.javascript : types.commonjs
}
