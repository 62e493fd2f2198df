const { readFileSync } = process.getBuiltinModule('node:fs')
/** A variable, so that no bundler follows it. */
const name = 'quickjs-wasi/quickjs.wasm'

/** An executable is built with src/pack/inside/assets.ts instead. */
export const engineFile = (): Buffer<ArrayBuffer> => readFileSync(require.resolve(name))
