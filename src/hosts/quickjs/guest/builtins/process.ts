import type { Core } from '../parts.ts'

declare const core: Core

export default Reflect.get(core.use('process'), 'process')
