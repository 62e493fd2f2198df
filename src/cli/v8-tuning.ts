import type { LoaderService } from '../index.ts'

/** Enough requests to show that the loader threads have booted, and that the program is not a small one. */
const requestsBeforeDeferring = 20

/**
 * Has V8 wait longer before it optimises JavaScript. Loading makes many functions warm and then stops calling them, and
 * on two cores their optimisation takes a tenth of the run from the engine and the resolver. Versions after Node 20
 * have a cheaper compiler for warm code, and not these flags.
 */
export function deferringOptimisation(service: LoaderService): LoaderService {
  if (!process.versions.node.startsWith('20.')) return service
  let requests = 0
  return {
    ...service,
    resolveSync(request, options) {
      if (++requests === requestsBeforeDeferring) {
        // Small functions would be optimised early, whatever the budget.
        process
          .getBuiltinModule('node:v8')
          .setFlagsFromString('--interrupt-budget=4000000 --max-bytecode-size-for-early-opt=0')
      }
      return service.resolveSync(request, options)
    },
  }
}
