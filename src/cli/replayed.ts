import { existsSync } from 'node:fs'
import { environmentLoaders, findRoot, type LoaderEntry } from '../index.ts'
import { pathFrom } from '../loader/index.ts'

export interface ChainFlags {
  loader?: LoaderEntry[]
  root?: string
}

/** Whether the command's chain replays a recording of a run that started at `key`. */
export function replaysEntry(key: string, { loader = [], root }: ChainFlags): boolean {
  return [...environmentLoaders(), ...loader].some((entry) => {
    const { use, options } = Object(entry) as { use?: string; options?: { file?: unknown } }
    if (use !== 'loadline:replay' || typeof options?.file !== 'string') return false
    const path = pathFrom(root ?? findRoot(process.cwd()), options.file)
    if (!existsSync(path)) return false
    const { openRecording } = require('../../loaders/recording.ts') as typeof import('../../loaders/recording.ts')
    return [...openRecording(path).histories.values()].some(
      ({ question }) =>
        'request' in question && question.request.referrer === null && question.request.specifier === key,
    )
  })
}
