// The engine has no hook for unhandled rejections. But `then` and `await` both read a promise's `constructor`, so a
// promise of ours can tell whether anybody has taken it up.

const NativePromise = Promise
const { then } = Promise.prototype
const { defineProperties } = Object
const unhandled = new Map<Promise<unknown>, unknown>()
let isTracking = false

/** Watches a promise, and those that `then`, `catch` and `finally` make from it. */
export function track<T>(promise: Promise<T>): Promise<T> {
  if (!isTracking) return promise
  let isHandled = false
  then.call(promise, undefined, (reason) => isHandled || unhandled.set(promise, reason))
  return defineProperties(promise, {
    constructor: {
      configurable: true,
      get() {
        isHandled = true
        unhandled.delete(promise)
        return NativePromise
      },
    },
    // biome-ignore lint/suspicious/noThenProperty: it is a promise
    then: { configurable: true, writable: true, value: trackedThen },
  })
}

function trackedThen(this: Promise<unknown>, ...handlers: []): Promise<unknown> {
  return track(then.apply(this, handlers))
}

export function startTracking(): void {
  isTracking = true
  const nativeReject = NativePromise.reject
  NativePromise.reject = function reject<T>(this: unknown, reason: unknown) {
    const promise = nativeReject.call(this, reason) as Promise<T>
    return this === NativePromise ? track(promise) : promise
  }
}

/** To be called when no jobs are left. */
export function throwUnhandled(): void {
  for (const reason of unhandled.values()) throw reason
}
