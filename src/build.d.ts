/** A hash of loadline's own source, which the build puts in its place. */
declare const buildId: string

/** Code that runs inside a guest, bundled by build/guest-code.mjs into the text of `(function (module) { ... })`. */
declare module 'guest:*' {
  const source: string
  export default source
}
