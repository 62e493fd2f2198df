// Lets a loader's thread import TypeScript.

import type { ServiceOptions } from '../../service/types.ts'
import { Chain } from './chain.ts'
import { hookModules } from './install.ts'

export function hookThread(options: ServiceOptions): void {
  hookModules(new Chain(options))
}
