import { fileURLToPath } from 'node:url'

/**
 * A shipped loader from its own file, which a run without it never parses.
 * An executable has no files, and is built with src/pack/inside/load-apart.ts in place of this.
 */
export const loadApart = (name: string): { default?: unknown } =>
  require(fileURLToPath(new URL(`loaders/${name}.cjs`, import.meta.url)))
