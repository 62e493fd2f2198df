import type { Call, PeekPromise } from '../contract.ts'

interface Features {
  console: typeof import('./console.ts')
  encoding: typeof import('./encoding.ts')
  events: typeof import('./events.ts')
  fetch: typeof import('./fetch.ts')
  page: typeof import('./page.ts')
  process: typeof import('./process.ts')
  timers: typeof import('./timers.ts')
  url: typeof import('./url.ts')
}

export type FeatureName = keyof Features
export type Feature<Name extends FeatureName> = ReturnType<Features[Name]['create']>

/** What boot.ts hands to each feature. The program itself never sees it. */
export interface Runtime {
  call: Call
  peekPromise?: PeekPromise
  /** Calls a function of the host, and throws what it throws. */
  host<Result>(name: string, ...args: unknown[]): Result
  /** Calls a function of the host that writes, and ends the program if nobody is reading. */
  output(name: string, ...args: unknown[]): void
  /** Loads a feature on first use. */
  use<Name extends FeatureName>(name: Name): Feature<Name>
}
