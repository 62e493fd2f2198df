// Checks on the undocumented parts of Node and of the engines that loadline relies on.

/** `change` says what is no longer as it was. */
export function brokenReliance(change: string): Error {
  const message = `${change}. loadline relies on that, and has to be updated for this version`
  return Object.assign(new Error(message), { code: 'ERR_UNSUPPORTED_INTERNALS' })
}

export function relyOnMembers(owner: string, object: object, names: readonly string[]): void {
  const missing = names.filter((name) => Reflect.get(object, name) === undefined)
  if (missing.length > 0) throw brokenReliance(`${owner} no longer has ${missing.join(' or ')}`)
}

/** Offsets into an engine's memory hold for one build only. Its size tells it from another, at no cost. */
export function relyOnBuild(name: string, binary: Uint8Array, size: number, known: string): void {
  if (binary.length === size) return
  throw brokenReliance(`The binary of ${name} has ${binary.length} bytes, not ${size}, so ${known} may have moved`)
}
