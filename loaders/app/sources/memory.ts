import { posix } from 'node:path'
import { types as is } from 'node:util'
import { badOption, checkSize } from '../errors.ts'
import type { AppSource, Content } from './source.ts'

type FileContent = string | ArrayBuffer | ArrayBufferView
export type Files = Readonly<Record<string, FileContent>> | ReadonlyMap<string, FileContent>

export function memorySource(files: Files): AppSource {
  if (typeof files !== 'object' || files === null || Array.isArray(files)) {
    throw badOption('files must be an object or a Map, from paths to strings or bytes')
  }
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
      if (content === undefined) return undefined
      checkSize(path, content.length)
      return { read: () => content }
    },
  }
}

function toContent(name: string, content: unknown): Content {
  if (typeof content === 'string') return content
  if (ArrayBuffer.isView(content)) return new Uint8Array(content.buffer, content.byteOffset, content.byteLength)
  if (is.isArrayBuffer(content)) return new Uint8Array(content)
  throw badOption(`'${name}' in files must be a string or bytes`)
}
