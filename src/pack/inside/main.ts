// What an executable does: `loadline run` on the archive inside it, with every argument left to the program.
import { dirname } from 'node:path'
import { runProgram } from '../../cli/commands/run.ts'
import { reportFailure } from '../../cli/failure.ts'
import { assets, preloadOrigin, readAsset, type Settings } from './assets.ts'

const { key, origin, preload } = JSON.parse(readAsset(assets.settings).toString()) as Settings
const loader = [{ use: 'loadline:app', options: { asset: assets.application as string, origin } }]
if (preload.length > 0) loader.push({ use: 'loadline:app', options: { asset: assets.preloads, origin: preloadOrigin } })

// It behaves the same wherever it is started.
delete process.env.LOADLINE_LOADERS
const root = dirname(process.execPath)

const flags = { loader, root, prefetch: true, cache: false, packageLoaders: false, engine: 'quickjs-wasi' as const }
runProgram({ key, folder: root }, flags, { args: process.argv.slice(2), preload, application: origin ?? true }).catch(
  reportFailure,
)
