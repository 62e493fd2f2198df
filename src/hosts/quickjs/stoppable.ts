import { engineFailure } from './errors.ts'

/** What every engine does to end its guest for good. */
export class Stoppable {
  protected stopped: { reason: unknown } | undefined

  stop(reason: unknown): void {
    this.stopped ??= { reason }
  }

  protected throwIfStopped(): void {
    if (this.stopped) throw this.stopped.reason
  }

  /** An exception that comes out of WebAssembly has skipped the engine's clean-up, so nothing may run after it. */
  protected enter<T>(action: () => T): T {
    this.throwIfStopped()
    try {
      const result = action()
      this.throwIfStopped()
      return result
    } catch (error) {
      this.stop(engineFailure(error))
      throw this.stopped?.reason
    }
  }
}
