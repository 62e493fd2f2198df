// The work of `loadline pack`, in a bundle of its own that no other command reads.
import { mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync, statSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { printable, showProgress } from '../cli/terminal.ts'
import { badArgument } from '../protocol/errors.ts'
import { listContents, writeArchive } from './archive.ts'
import { buildExecutable, type Program } from './executable.ts'
import { assets } from './inside/assets.ts'

/** Packs `folder`, a real path, and says what it did. With a `program`, the output is an executable. */
export async function pack(folder: string, out: string, program?: Program): Promise<void> {
  // A missing entry is reported now, and not to whoever is given the executable.
  await program?.service.resolve({ specifier: program.key })
  const output = prepareOutput(out)
  const { files, leftOut } = listContents(folder, output)
  for (const { name, reason } of leftOut) console.error(`Left out ${printable(name)}: ${reason}`)
  if (files.length === 0) throw badArgument(`There are no files to pack in ${folder}`)

  const total = files.reduce((sum, file) => sum + file.size, 0)
  let done = 0
  await writeAtomically(output, async (staging, signal) => {
    const archive = join(staging, assets.application)
    await writeArchive(files, archive, (bytes) => {
      done += bytes
      showProgress(`Packing ${Math.floor((100 * done) / total)}%`)
    })
    if (!program) return archive
    showProgress('Making the executable')
    return buildExecutable(staging, program, signal)
  }).finally(() => showProgress(''))

  const count = files.length === 1 ? '1 file' : `${files.length} files`
  console.log(`Packed ${count} into ${out} (${statSync(output).size} bytes)`)
}

/** Makes the output's folder, and gives the output's real path. */
function prepareOutput(out: string): string {
  const existing = statSync(out, { throwIfNoEntry: false })
  // Moving a file into place would replace a device or a pipe.
  if (existing ? !existing.isFile() : /(^|[/\\])$/.test(out))
    throw badArgument(`--out must name a file, and '${out}' does not`)
  mkdirSync(dirname(out), { recursive: true })
  return join(realpathSync.native(dirname(out)), basename(out))
}

const endingSignals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

/**
 * Has `make` work in a folder beside `output`, then moves the file that it names into place. The folder goes on success,
 * on failure and when the process is told to end, so `output` is either as it was or complete.
 */
async function writeAtomically(
  output: string,
  make: (folder: string, signal: AbortSignal) => Promise<string>,
): Promise<void> {
  const ending = new AbortController()
  let folder: string | undefined

  function cleanUp(): void {
    ending.abort()
    if (folder) rmSync(folder, { recursive: true, force: true, maxRetries: 5 })
    for (const name of endingSignals) process.off(name, interrupt)
  }

  function interrupt(name: NodeJS.Signals): void {
    cleanUp()
    process.kill(process.pid, name)
  }

  for (const name of endingSignals) process.on(name, interrupt)
  try {
    folder = mkdtempSync(join(dirname(output), '.loadline-pack-'))
    renameSync(await make(folder, ending.signal), output)
  } finally {
    cleanUp()
  }
}
