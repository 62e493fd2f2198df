/** Code that runs inside a guest, bundled by build/guest-code.mjs into the text of `(function (module) { ... })`. */
declare module 'guest:*' {
  const source: string
  export default source
}
