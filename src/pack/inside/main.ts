// What an executable does: `loadline run` on the archive inside it, with every argument left to the program.
import { dirname } from 'node:path'
import { runProgram } from '../../cli/commands/run.ts'
import { reportFailure } from '../../cli/failure.ts'
import { executableFlags } from '../../cli/options.ts'
import { assets, preloadOrigin, readAsset, type Settings } from './assets.ts'

const { key, origin, preload } = JSON.parse(readAsset(assets.settings).toString()) as Settings
const loader = [{ use: 'loadline:app', options: { asset: assets.application as string, origin } }]
if (preload.length > 0) loader.push({ use: 'loadline:app', options: { asset: assets.preloads, origin: preloadOrigin } })

const root = dirname(process.execPath)
const flags = { ...executableFlags(loader, true), root }
runProgram({ key, folder: root }, flags, { args: process.argv.slice(2), preload, application: origin ?? true }).catch(
  reportFailure,
)
