// Built apart, since few runs have code that is no file's.
import { compileSnippet as compile, type Snippet } from '../../../loaders/typescript/snippet.ts'
import { checkTsconfig, environmentTsconfig } from '../../config/environment.ts'
import { Packages } from '../../files/packages.ts'
import { Tsconfigs } from '../../files/tsconfig.ts'

export function compileSnippet(text: string, keepsImports = false): Snippet {
  const named = environmentTsconfig()
  const packages = new Packages()
  return compile(text, { packages, tsconfigs: new Tsconfigs(packages, named && checkTsconfig(named)) }, keepsImports)
}
