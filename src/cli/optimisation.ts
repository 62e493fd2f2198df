// Has V8 wait longer before it optimises JavaScript. Loading makes many functions warm and then stops calling them, and
// on two cores their optimisation takes a fifth of the run from the engine and the resolver. Versions after Node 20
// have a cheaper compiler for warm code, and not these flags.
import type { LoaderService, ModuleRequest, ResolveOptions, Scope } from '../index.ts'

/** Enough requests to show that the loader threads have booted, and that the program is not a small one. */
const requestsBeforeDeferring = 20
/** Small functions would be optimised early, whatever the budget. */
const patientFlags = '--interrupt-budget=4000000 --max-bytecode-size-for-early-opt=0'
const usualFlags = '--interrupt-budget=67584 --max-bytecode-size-for-early-opt=81'

function defer(): void {
  const { setFlagsFromString } = process.getBuiltinModule('node:v8')
  setFlagsFromString(patientFlags)
  // The launcher keeps our compiled code at exit, and V8 takes that only under the flags that it was kept under.
  process.prependOnceListener('exit', () => setFlagsFromString(usualFlags))
}

export function deferringOptimisation(service: LoaderService): LoaderService {
  if (!process.versions.node.startsWith('20.')) return service
  let requests = 0
  const counted =
    <Answer>(ask: (request: ModuleRequest, options?: ResolveOptions) => Answer): typeof ask =>
    (request, options) => {
      if (++requests === requestsBeforeDeferring) defer()
      return ask(request, options)
    }
  const counting = (scope: Scope): Scope => ({
    ...scope,
    resolve: counted(scope.resolve),
    resolveSync: counted(scope.resolveSync),
  })
  return { ...service, scope: (options) => counting(service.scope(options)) }
}
