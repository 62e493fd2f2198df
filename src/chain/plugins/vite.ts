// What Vite does with its plugins before the first module, as its development server does for server-side code.
import { join } from 'node:path'
import { withSlashes } from '../../config/filter.ts'
import { isRecord } from '../../protocol/options.ts'
import { flatten, type Hook, hooksOf, inOrder } from './hooks.ts'
import type { Plugin } from './types.ts'

type Config = Record<string, unknown>

const log = (message: unknown): void => console.warn(String(message))
const logger = { info() {}, warn: log, warnOnce: log, error: log, clearScreen() {}, hasErrorLogged: () => false }

export interface Configured {
  readonly plugins: Plugin[]
  /** What hooks find as `this.environment`. */
  readonly environment: object
}

export async function configure(given: Plugin[], base: string, contextOf: (hook: Hook) => object): Promise<Configured> {
  // Vite would set the variable for the program too. Code for development may fail on a runtime that has not seen it.
  const isProduction = (process.env.NODE_ENV ?? 'production') === 'production'
  const mode = isProduction ? 'production' : 'development'
  const command = { command: 'serve', mode, isSsrBuild: false, isPreview: false }
  let user: Config = { root: withSlashes(base), mode, server: { hmr: false, middlewareMode: true, watch: null } }
  const applies = ({ apply = 'serve' }: Plugin): boolean =>
    typeof apply === 'function' ? apply(user, command) : apply === 'serve'
  const plugins = inOrder(given.filter(applies))
  for (const hook of hooksOf(plugins, 'config', base)) {
    user = merge(user, await hook.call(contextOf(hook), user, command))
  }
  let ssr = merge(
    { consumer: 'server', resolve: {}, optimizeDeps: {}, dev: {}, build: {} },
    Object(user.environments).ssr,
  )
  for (const hook of hooksOf(plugins, 'configEnvironment', base)) {
    ssr = merge(ssr, await hook.call(contextOf(hook), 'ssr', ssr, command))
  }
  const env = { BASE_URL: '/', MODE: mode, DEV: !isProduction, PROD: isProduction, SSR: true }
  const config = Object.assign(merge(defaultsAt(base), user), { ...command, isProduction, env, plugins, logger })
  const ssrConfig = merge(config, ssr)
  Object.assign(config, { environments: { ssr: ssrConfig } })
  for (const hook of hooksOf(plugins, 'configResolved', base)) await hook.call(contextOf(hook), config)

  const environment = { name: 'ssr', mode: 'dev', config: ssrConfig, logger, getTopLevelConfig: () => config }
  const inEnvironment = async (plugin: Plugin): Promise<Plugin[]> => {
    const verdict = plugin.applyToEnvironment ? await plugin.applyToEnvironment(environment) : true
    return verdict === true ? [plugin] : flatten(verdict)
  }
  return { plugins: (await Promise.all(plugins.map(inEnvironment))).flat(), environment }
}

/** The fields of Vite's resolved configuration that plugins take for granted. */
const defaultsAt = (base: string): Config => ({
  base: '/',
  cacheDir: join(base, 'node_modules/.vite'),
  publicDir: join(base, 'public'),
  logLevel: 'warn',
  define: {},
  css: {},
  json: {},
  ssr: {},
  worker: {},
  experimental: {},
  optimizeDeps: {},
  build: { sourcemap: true, rollupOptions: {}, assetsInlineLimit: 4096 },
  resolve: {
    alias: [],
    conditions: [],
    dedupe: [],
    extensions: ['.mjs', '.js', '.mts', '.ts', '.jsx', '.tsx', '.json'],
  },
  assetsInclude: () => false,
})

/** Objects are merged and arrays joined. */
function merge(config: Config, changes: unknown): Config {
  const merged = { ...config }
  for (const [name, value] of Object.entries(changes ?? {})) {
    const old = merged[name]
    if (Array.isArray(old) && Array.isArray(value)) merged[name] = [...old, ...value]
    else merged[name] = isRecord(old) && isRecord(value) ? merge(old, value) : (value ?? old)
  }
  return merged
}
