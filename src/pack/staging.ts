import { mkdtempSync, renameSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'

const endingSignals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

/**
 * Has `make` work in a folder beside `output`, then moves the file that it names into place. The folder goes on success,
 * on failure and when the process is told to end, so `output` is either as it was or complete.
 */
export async function writeAtomically(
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
