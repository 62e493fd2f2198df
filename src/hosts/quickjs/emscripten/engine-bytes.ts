const { readFileSync } = process.getBuiltinModule('node:fs')

/** An executable has no files, and is built with src/pack/inside/engine-bytes.ts in place of this. */
export const engineBytes = (): Uint8Array<ArrayBuffer> =>
  readFileSync(require.resolve('@jitl/quickjs-wasmfile-release-sync/wasm'))
