/** For work that is a best effort: its failure gives `undefined`. */
export function orNothing<T>(attempt: () => T): T | undefined {
  try {
    return attempt()
  } catch {
    return undefined
  }
}
