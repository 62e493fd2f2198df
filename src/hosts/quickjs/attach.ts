import type { QuickJSContext, QuickJSHandle } from 'quickjs-emscripten-core'
import { badArgument } from '../../protocol/errors.ts'
import { checkOption, serviceRule } from '../../protocol/options.ts'
import type { LoaderService } from '../../service/types.ts'
import { ContextEngine } from './emscripten/adapter.ts'
import { codedError } from './errors.ts'
import { GuestHost } from './guest-host.ts'
import { Catalog } from './modules/catalog.ts'
import { type AttachOptions, checkAttachOptions, entrySpecifier, usualMemoryLimit } from './options.ts'

export interface Attachment extends Disposable {
  /** Evaluates an entry point and runs pending jobs. The namespace lives until it or the attachment is disposed. */
  import(entry: string | URL): Promise<QuickJSHandle>
  /** Stops serving the context, and leaves the service open. Disposing the context does this too. */
  dispose(): void
}

interface Waiter {
  id: number
  resolve(namespace: QuickJSHandle): void
  reject(error: unknown): void
}

const served = new WeakSet<object>()

/** Serves the imports of a quickjs-emscripten context from a service. */
export function attach(context: QuickJSContext, service: LoaderService, options: AttachOptions = {}): Attachment {
  checkOption('context', context, ['a quickjs-emscripten context', (value) => 'evalCode' in Object(value)])
  checkOption('service', service, serviceRule)
  checkAttachOptions(options)
  // A runtime has one module loader, and its modules outlive an attachment.
  if (served.has(context.runtime)) throw badArgument('This runtime has been attached before. Make a new one.')
  const { modules, root, name, memoryLimit = usualMemoryLimit } = options
  const scope = service.scope({ root, name, memoryLimit })
  const catalog = new Catalog(scope, modules)
  served.add(context.runtime)

  const engine = new ContextEngine(context)
  const waiters = new Set<Waiter>()
  const namespaces = new Set<QuickJSHandle>()
  let isDisposed = false

  const rejectAll = (error: unknown) => {
    for (const waiter of waiters) waiter.reject(error)
    waiters.clear()
  }
  const turn = (task: () => void) => {
    try {
      task()
      engine.runJobs()
    } catch (error) {
      rejectAll(error)
    }
  }
  const host = new GuestHost(engine, catalog, {
    scheduler: { owner: 0, schedule: turn },
    settled(id, error) {
      for (const waiter of waiters) {
        if (waiter.id !== id) continue
        waiters.delete(waiter)
        if (error) waiter.reject(error)
        else waiter.resolve(namespaceOf(id))
      }
    },
  })

  function namespaceOf(id: number): QuickJSHandle {
    for (const handle of namespaces) if (!handle.alive) namespaces.delete(handle)
    const namespace = engine.callForHandle('namespace', id)
    namespaces.add(namespace)
    return namespace
  }

  function dispose(): void {
    if (isDisposed) return
    isDisposed = true
    const reason = codedError('ERR_ATTACHMENT_DISPOSED', 'The attachment or its context has been disposed')
    rejectAll(reason)
    for (const handle of namespaces) if (handle.alive) handle.dispose()
    engine.release(reason)
    host.calls.close()
    scope.close()
  }

  // The engine aborts if a handle outlives its context.
  const disposeContext = context.dispose.bind(context)
  context.dispose = () => {
    dispose()
    disposeContext()
  }

  return {
    import: (entry) =>
      new Promise((resolve, reject) => {
        const id = host.loadEntry(entrySpecifier('entry', entry, root))
        waiters.add({ id, resolve, reject })
        turn(() => engine.call('evaluateEntry', id))
      }),
    dispose,
    [Symbol.dispose]: dispose,
  }
}
