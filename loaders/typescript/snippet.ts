// Compiles code that is no module: its last expression is its value, and it has no knowledge of its imports.
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { types } from '../../src/loader/index.ts'
import { faultOf, oxcOptions } from './oxc.ts'
import { mayHaveRareSyntax } from './rare-words.ts'
import { tscOptions } from './tsc.ts'
import { Tsc } from './tsc-calls.ts'
import { type Projects, type Unit, unitOf } from './unit.ts'

export interface Snippet {
  /** If it is not valid TypeScript, the text as it was, of which the engine says what is wrong. */
  readonly code: string
  readonly isValid: boolean
  readonly isUnfinished: boolean
}

/** It has the tsconfig of the working folder. With `keepsImports`, one that nothing uses stays, since a later snippet may. */
export function compileSnippet(text: string, context: Projects, keepsImports: boolean): Snippet {
  const key = pathToFileURL(join(process.cwd(), 'input.ts')).href
  const found = unitOf({ key, type: types.typescript, text }, undefined, context)
  const unit = keepsImports ? { ...found, settings: { ...found.settings, keepsImports } } : found
  const { transformSync } = require('oxc-transform') as typeof import('oxc-transform')
  const result = transformSync(unit.name, text, { ...oxcOptions(unit), sourceType: 'unambiguous' })
  const fault = faultOf(result)
  const isUnfinished = fault?.labels.some(({ end }) => end > Buffer.byteLength(text.trimEnd())) === true
  if (fault) return { code: text, isValid: false, isUnfinished }
  const isOrdinary = result.errors.length + Object.keys(result.helpersUsed).length === 0 && !mayHaveRareSyntax(text)
  return { code: isOrdinary ? result.code : compileWithTsc(unit), isValid: true, isUnfinished }
}

const compileWithTsc = (unit: Unit): string =>
  Tsc.use(({ ts }) => {
    const asScript = { alwaysStrict: false, moduleDetection: ts.ModuleDetectionKind.Legacy }
    const compilerOptions = { ...tscOptions(ts, unit, false), ...asScript }
    return ts.transpileModule(unit.text, { compilerOptions, fileName: unit.name }).outputText
  })
