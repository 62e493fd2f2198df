export interface Settings {
  /** Take only enough samples to see that the suite works. */
  quick: boolean
}

/** The default export of a file in suites/. It prints its figures, and throws if a contender gives a wrong result. */
export type Suite = (settings: Settings) => Promise<void>
