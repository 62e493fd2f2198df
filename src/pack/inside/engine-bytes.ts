import { assets, readAsset } from './assets.ts'

/** A copy, since the caller may patch it. */
export const engineBytes = (): Uint8Array<ArrayBuffer> => Buffer.from(readAsset(assets.engine))
