import { existsSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import { isRelative, locate } from './locations.ts'

export interface Preloads {
  keys: string[]
  /** The folder of the first that is a local file. */
  folder: string | undefined
}

/** Each name is a local file if there is one, else a path in the application, else a package or a key. */
export function locatePreloads(names: string[], applicationRoot: string | undefined): Preloads {
  const keys = names.map((name) => {
    if (existsSync(name)) return locate(name).key
    if (!isRelative(name) && !isAbsolute(name)) return name
    if (!applicationRoot) return locate(name).key
    return new URL(name.replace(/[%?#]/g, encodeURIComponent).replace(/^\//, './'), applicationRoot).href
  })
  const local = keys.find((key) => key.startsWith('file:'))
  return { keys, folder: local && locate(local).folder }
}
