/** Code that runs inside a guest, bundled by build/guest-code.mjs into the text of `(function (module) { ... })`. */
declare module 'guest:*' {
  const source: string
  export default source
}

// The package's `exports` leave out its types.
declare module 'event-target-shim' {
  export const Event: typeof globalThis.Event
  export const EventTarget: typeof globalThis.EventTarget
  export function setErrorHandler(handler: (error: unknown) => void): void
  export function setWarningHandler(handler: () => void): void
}
