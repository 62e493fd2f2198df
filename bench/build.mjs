// Bundles the benchmarks into .build/bench. They import loadline by name, and so measure dist/.
import { rmSync } from 'node:fs'
import { build } from 'esbuild'

const outdir = '.build/bench'
rmSync(outdir, { recursive: true, force: true })
await build({
  entryPoints: ['bench/main.ts', 'bench/suites/*.ts', 'bench/probes/*.ts'],
  outdir,
  bundle: true,
  // The suites and main must share one copy of the chart's figures.
  splitting: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  packages: 'external',
  // bench/tsconfig.json maps loadline to its source, which is for types only.
  tsconfig: 'tsconfig.json',
  logLevel: 'warning',
})
// The peers' resolver, as published but in one CommonJS file, so that it loads as fast as loadline's copy.
await build({
  entryPoints: ['import-meta-resolve'],
  outfile: `${outdir}/import-meta-resolve.cjs`,
  bundle: true,
  platform: 'node',
  logLevel: 'warning',
})
