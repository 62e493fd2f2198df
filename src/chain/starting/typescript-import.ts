// A loader that is written in TypeScript is a program like any other: its thread gets the hooks that
// `loadline/register` gives one, with a chain of no loaders, and Node links it.
import { fileURLToPath } from 'node:url'
import type { LoaderContext } from '../../loader/types.ts'
import { importModule } from '../../system/import-module.ts'

type Namespace = Record<string, unknown>

/** Loaders that share a thread share modules, as they do in JavaScript. */
let isHooked = false

export async function importTypeScript(url: string, context: LoaderContext): Promise<Namespace> {
  if (!isHooked) {
    const { base: root, cacheFolder: cache = false, cacheSize, tsconfig } = context
    require(fileURLToPath(new URL('./loader-hooks.cjs', import.meta.url))).hookThread({
      root,
      cache,
      cacheSize,
      tsconfig,
    })
    isHooked = true
  }
  const namespace = await importModule(url)
  // The default export of a .cts file is all its exports.
  const all = namespace.default as Namespace | undefined
  return all?.__esModule ? all : namespace
}
