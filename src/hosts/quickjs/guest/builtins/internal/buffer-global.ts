// The global `Buffer` is what the main module would get from `require('node:buffer')`, so the chain has its say.
import { orNothing } from '../../../../../system/or-nothing.ts'
import type { Core } from '../../parts.ts'

declare const core: Core

let isAsked = false
let found: unknown

export default {
  get Buffer(): unknown {
    // A replacement may itself look for the global.
    if (isAsked) return found
    isAsked = true
    // `typeof Buffer` must not throw.
    const id = orNothing(() => core.ask<number>('requireModule', core.info(0).main ?? 0, 'node:buffer'))
    if (id !== undefined) found = Object(core.use('commonjs').exportsOf(id)).Buffer
    return found
  },
}
