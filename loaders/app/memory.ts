import { posix } from 'node:path'
import { types as is } from 'node:util'
import { isRecord, type OptionRule } from '../../src/loader/index.ts'
import { type AppSource, badOption, type Content, checkSize, notFound } from './source.ts'

type Files = Record<string, unknown> | Map<unknown, unknown>

export const filesRule: OptionRule<Files> = [
  'an object or a Map, from paths to strings or bytes',
  (value) => isRecord(value) || value instanceof Map,
]

export function memorySource(files: Files): AppSource {
  const contents = new Map<string, Content>()
  for (const [name, content] of files instanceof Map ? files : Object.entries(files)) {
    const path = posix.normalize(String(name).replaceAll('\\', '/')).replace(/^\//, '')
    if (path.startsWith('../')) throw badOption(`'${name}' in files is above the application's root`)
    if (contents.has(path)) throw badOption(`files names '${path}' twice`)
    contents.set(path, toContent(name, content))
  }
  return {
    find(path) {
      const content = contents.get(path)
      if (content === undefined) throw notFound(path)
      checkSize(path, content.length)
      return { read: () => content }
    },
  }
}

function toContent(name: unknown, content: unknown): Content {
  if (typeof content === 'string') return content
  if (ArrayBuffer.isView(content)) return new Uint8Array(content.buffer, content.byteOffset, content.byteLength)
  if (is.isArrayBuffer(content)) return new Uint8Array(content)
  throw badOption(`'${name}' in files must be a string or bytes`)
}
