const { readFileSync } = process.getBuiltinModule('node:fs')

/** A copy that may be changed. An executable is built with src/pack/inside/assets.ts in place of this. */
export const engineBytes = (): Buffer<ArrayBuffer> =>
  readFileSync(require.resolve('@jitl/quickjs-wasmfile-release-sync/wasm'))
