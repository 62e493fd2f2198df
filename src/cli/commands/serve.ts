import type { Command } from 'commander'
import { reportFailure } from '../failure.ts'
import { addSharedOptions, collectNames, type SharedFlags, serviceOptions, wholeNumberParser } from '../options.ts'

interface ServeFlags extends SharedFlags {
  port: number
  host: string
  allowHost?: string[]
}

export function addServeCommand(program: Command): void {
  addSharedOptions(program.command('serve'))
    .description('serve a chain over HTTP, to clients that name it as {"remote": url}')
    .option('--port <number>', '0 picks a free one', wholeNumberParser(0, 65_535), 7411)
    .option('--host <address>', 'to listen on; any but loopback needs a token in LOADLINE_TOKEN', '127.0.0.1')
    .option('--allow-host <name>', "a proxy's name; repeat for more", collectNames)
    .action(listen)
}

async function listen(flags: ServeFlags, command: Command): Promise<void> {
  const { serve } = await import('../../server/index.ts')
  const { port, host: address, allowHost: allowHosts } = flags
  // Not an option, which every user of the machine could read.
  const token = process.env.LOADLINE_TOKEN || undefined
  // To run the project's loaders is all that a server is for.
  const { prefetch: _, ...chain } = serviceOptions({ ...flags, trust: true }, process.cwd())
  const server = await serve({ ...chain, port, address, allowHosts, token }).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ERR_INVALID_ARG_VALUE') command.error(`error: ${error.message}`)
    throw error
  })
  // A second signal ends the process at once.
  const signals = ['SIGTERM', 'SIGINT']
  const drain = (): void => {
    for (const signal of signals) process.off(signal, drain)
    server.close().catch(reportFailure)
  }
  for (const signal of signals) process.on(signal, drain)
  console.log(server.url)
}
