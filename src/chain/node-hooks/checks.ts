// What a hook may return. A wrong result fails with the code that Node gives it.
import { types } from 'node:util'
import { describeValue } from '../../protocol/errors.ts'
import { InvalidResult } from '../result.ts'
import type { Loaded, Resolution } from './types.ts'

const wrongField = 'ERR_INVALID_RETURN_PROPERTY_VALUE'

function wrongResult(rule: string, value: unknown, code?: string): InvalidResult {
  const usual = typeof value === 'object' && value !== null ? wrongField : 'ERR_INVALID_RETURN_VALUE'
  return new InvalidResult(`${rule}, not ${describeValue(value)}`, code ?? usual)
}

/** `found` has the keys that later loaders gave, which need not be URLs. */
export function checkResolution(resolution: Resolution, found: ReadonlyMap<string, unknown>): void {
  const { url, format } = Object(resolution) as Resolution
  const isUrl = typeof url === 'string' && (found.has(url) || URL.canParse(url))
  if (isUrl && typeof (format ?? '') === 'string') return
  throw wrongResult('resolve must return { url } with a URL string, and any format as a string', resolution)
}

export function checkLoaded(loaded: Loaded): asserts loaded is Loaded & { format: string } {
  if (typeof loaded?.format !== 'string') {
    const code = loaded instanceof Object && loaded.format == null ? 'ERR_UNKNOWN_MODULE_FORMAT' : undefined
    throw wrongResult('load must return { format, source }', loaded, code)
  }
  const { format, source } = loaded
  if (format === 'builtin' || typeof source === 'string' || ArrayBuffer.isView(source)) return
  if (source == null ? /^(commonjs|addon)/.test(format) : types.isAnyArrayBuffer(source)) return
  throw wrongResult('load must return a string or bytes as source', source, wrongField)
}
