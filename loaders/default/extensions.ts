import { types } from '../../src/loader/index.ts'

/** The types of files that run as they are. In a package, its manifest may make a `.js` file CommonJS. */
export const finishedTypes: ReadonlyMap<string, string> = new Map([
  ['.js', types.javascript],
  ['.mjs', types.javascript],
  ['.cjs', types.commonjs],
  ['.json', types.json],
  ['.wasm', types.wasm],
])
