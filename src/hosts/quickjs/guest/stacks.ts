// QuickJS-ng's stacks. The other engine has neither call sites nor a getter, and its host maps a stack as it is made.
import type { Core } from './parts.ts'

const { apply, defineProperty, getOwnPropertyDescriptor, getPrototypeOf } = Reflect

/** A call site would hand out the functions of our own frames, with which a guest could ask as any module. */
export function hideCallers(): void {
  const { captureStackTrace, prepareStackTrace } = Error
  if (!captureStackTrace) return
  const probe: { stack?: object } = {}
  Error.prepareStackTrace = (_, [site]) => getPrototypeOf(site as object)
  captureStackTrace(probe)
  Error.prepareStackTrace = prepareStackTrace
  defineProperty(probe.stack as object, 'getFunction', { value() {} })
}

/** Has a stack mapped when it is read, so that an error whose stack nobody reads costs no source map. */
export function mapStacks(ask: Core['ask']): void {
  const { get: rawStack } = getOwnPropertyDescriptor(Error.prototype, 'stack') ?? {}
  if (!rawStack) return
  const capture = Error.captureStackTrace
  const mapped = (stack: unknown): unknown => {
    try {
      return typeof stack === 'string' ? ask('mapStack', stack) : stack
    } catch {
      // There is no room left on the stack for the call.
      return stack
    }
  }
  defineProperty(Error.prototype, 'stack', {
    get() {
      return mapped(apply(rawStack, this, []))
    },
  })
  Error.captureStackTrace = function captureStackTrace(target, above) {
    capture(target, typeof above === 'function' ? above : captureStackTrace)
    const { value: stack } = getOwnPropertyDescriptor(target, 'stack') ?? {}
    if (typeof stack !== 'string') return
    defineProperty(target, 'stack', {
      get: () => mapped(stack),
      set(value) {
        defineProperty(this, 'stack', { value, writable: true, configurable: true })
      },
    })
  }
}
