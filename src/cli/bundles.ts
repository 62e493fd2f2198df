// The parts of the command that are files of their own, so that no other command parses them.

/** The name is no literal, so the bundler leaves this `require` alone. */
const load = (file: string) => require(file)

export const measuring = (): typeof import('./measuring/index.ts') => load('./measuring.cjs')
export const packing = (): typeof import('../pack/index.ts') => load('./pack.cjs')
export const serving = (): typeof import('../server/index.ts') => load('./server.cjs')
export const tracing = (): typeof import('../trace/index.ts') => load('./trace.cjs')
