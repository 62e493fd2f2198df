/** Most imports take Node a tenth of this. In a package with a large package.json they take several times as long. */
const slowSeconds = 0.0004
/** In a row, which a garbage collection or a busy machine does not explain. */
const slowImports = 8

/** Watches Node resolve. While it is quick, a loader thread would cost more time than prefetch saves. */
export class Pace {
  #slowInARow = 0

  get isSlow(): boolean {
    return this.#slowInARow >= slowImports
  }

  time<Result>(byNode: () => Result): Result {
    const start = process.uptime()
    const result = byNode()
    this.#slowInARow = process.uptime() - start > slowSeconds ? this.#slowInARow + 1 : 0
    return result
  }
}
