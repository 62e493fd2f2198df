import { invalid } from '../../protocol/errors.ts'
import { toPortable } from '../../service/sharing/portable.ts'
import type { LoaderService } from '../../service/types.ts'
import { Chain } from './chain.ts'
import { install } from './install.ts'

export { runMain } from './run.ts'

/** Sends every later `import` and `require` of this thread, and of the workers that it starts, through `service`. */
export function register(service: LoaderService): void {
  if (typeof service?.resolveSync !== 'function') throw invalid('service', 'the result of createLoaderService', service)
  install(new Chain(service.options, service), toPortable(service.options), false)
}
