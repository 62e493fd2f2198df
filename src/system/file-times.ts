/** File times come from a clock that ticks up to this many milliseconds late. */
const clockTick = 16
/** Some file systems round times down to one or two seconds. */
const coarseTick = 2000

/** The latest moment, on the clock of `Date.now`, that a file's time can stand for. */
export const latestFor = (fileTime: number): number => fileTime + (fileTime % 1000 === 0 ? coarseTick : clockTick)
