// Built apart, since few runs have code that is no file's.
import { compileSnippet as compile, type Snippet } from '../../../loaders/typescript/snippet.ts'
import { Disk } from '../../files/disk.ts'
import { Packages } from '../../files/packages.ts'
import { Tsconfigs } from '../../files/tsconfig.ts'

/** `tsconfig` takes the place of the nearest. */
export function compileSnippet(text: string, tsconfig: string | undefined, keepsImports: boolean): Snippet {
  const packages = new Packages(new Disk())
  return compile(text, { packages, tsconfigs: new Tsconfigs(packages, tsconfig) }, keepsImports)
}
