const { readFileSync } = process.getBuiltinModule('node:fs')

/** An executable is built with src/pack/inside/assets.ts instead. */
export const builtinsFile = (): Buffer => readFileSync(new URL('guest-builtins.json', import.meta.url))
