import { assets, readAsset } from './assets.ts'

/** A copy, since the caller may patch it. */
export const engineBytes = (): Buffer<ArrayBuffer> => Buffer.from(readAsset(assets.engine))
