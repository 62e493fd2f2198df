const { readFileSync } = process.getBuiltinModule('node:fs')

/** Named by a variable, so that no bundler follows it. An executable is built with src/pack/inside/assets.ts instead. */
export const engineFile = (name: string): Buffer<ArrayBuffer> => readFileSync(require.resolve(`quickjs-wasi/${name}`))
