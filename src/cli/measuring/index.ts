// The work of `bench` and `resolve --explain`, in a bundle that no other command loads.
export { bench } from './bench.ts'
export { printExplanation } from './explanation.ts'
