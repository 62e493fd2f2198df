// The global `Buffer` is what the main module would get from `require('node:buffer')`, so the chain has its say.
import type { Core } from '../../parts.ts'

declare const core: Core

let isAsked = false
let found: unknown

export default {
  get Buffer(): unknown {
    // A replacement may itself look for the global.
    if (isAsked) return found
    isAsked = true
    let id: number
    try {
      id = core.ask('requireModule', core.info(0).main ?? 0, 'node:buffer')
    } catch {
      // `typeof Buffer` must not throw.
      return undefined
    }
    found = Object(core.use('commonjs').exportsOf(id)).Buffer
    return found
  },
}
