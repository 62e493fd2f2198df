// A preload may live outside the application and import packages, so an executable gets it bundled.
import type { Loader, Plugin } from 'esbuild'
import { LoaderError } from '../protocol/errors.ts'
import { types } from '../protocol/messages.ts'
import type { LoaderService } from '../service/types.ts'
import { preloadOrigin, type Settings } from './inside/assets.ts'

const syntaxes: Record<string, Loader> = { [types.javascript]: 'js', [types.commonjs]: 'js', [types.json]: 'json' }

/** Writes the preloads into `folder`, with one copy of what they share. Gives their specifiers in the executable. */
export async function bundlePreloads(settings: Settings, service: LoaderService, folder: string): Promise<string[]> {
  const { build } = require('esbuild') as typeof import('esbuild')
  const applicationRoot = new URL('/', settings.key).href
  const entryPoints: { in: string; out: string }[] = []
  const specifiers: string[] = []
  for (const specifier of settings.preload) {
    const { key } = await service.resolve({ specifier })
    const isPacked = key.startsWith(applicationRoot)
    const out = String(specifiers.length + 1)
    if (!isPacked) entryPoints.push({ in: key, out })
    specifiers.push(isPacked ? key : `${preloadOrigin}${out}.js`)
  }
  await build({
    entryPoints,
    outdir: folder,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'neutral',
    // Comments would name the folders of whoever packed it.
    minifyWhitespace: true,
    keepNames: true,
    logLevel: 'silent',
    plugins: [throughService(service, applicationRoot)],
  }).catch((error: Error) => {
    throw new LoaderError(`Cannot bundle the preloads. ${error.message}`, { code: 'ERR_PACK_FAILED' })
  })
  return specifiers
}

/** The chain finds and reads every module, so the same ones are chosen, and refused, as in `loadline run`. */
function throughService(service: LoaderService, applicationRoot: string): Plugin {
  return {
    name: 'loadline',
    setup(bundler) {
      bundler.onResolve({ filter: /./ }, async ({ path, importer, kind, with: attributes }) => {
        try {
          const module = await service.resolve({
            referrer: importer || null,
            specifier: path,
            kind: kind === 'require-call' ? 'require' : 'import',
            attributes,
          })
          const external = module.body === undefined || module.key.startsWith(applicationRoot)
          return { path: module.key, namespace: 'module', pluginData: module, external }
        } catch (error) {
          // Libraries try optional packages, and catch the failure when they run.
          if (kind === 'require-call' || kind === 'dynamic-import') return { external: true }
          return { errors: [{ text: (error as Error).message }] }
        }
      })
      bundler.onLoad({ filter: /./, namespace: 'module' }, ({ pluginData: { body, type }, with: attributes }) => ({
        contents: body,
        loader: attributes.type === 'bytes' ? 'binary' : attributes.type === 'text' ? 'text' : syntaxes[type],
      }))
    },
  }
}
