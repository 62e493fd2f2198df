// A second preload of `loadline node`, for a run with no entry point.
import { isatty } from 'node:tty'
import { isMainThread } from 'node:worker_threads'
import { compileReplLines, compileStandardInput } from './typed-input.ts'

const has = (flag: RegExp): boolean => process.execArgv.some((one) => flag.test(one))

if (isMainThread && (process.argv[1] ?? '-') === '-' && !has(/^--test$/)) {
  const hasCode = Reflect.get(process, '_eval') !== undefined
  if (has(/^(?:-i|--interactive)$/) || (isatty(0) && !hasCode)) compileReplLines()
  else if (!hasCode) compileStandardInput()
}
