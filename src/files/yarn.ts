// Under Yarn's Plug'n'Play there is no node_modules, and `node:fs` reads the archives that a table leads into.
import { dirname } from 'node:path'
import { orNothing } from '../system/or-nothing.ts'
import type { Disk } from './disk.ts'
import { child } from './paths.ts'

export interface YarnTable {
  findPackageLocator(path: string): object | null
  resolveToUnqualified(specifier: string, issuer: string | null): string
}

const Module = process.getBuiltinModule('node:module')

/** A table is code, so one that lies beside a guest must not be used. This is the one that Node was started with. */
const preloadedTable = (): YarnTable => Reflect.get(Module, '_load')('pnpapi', null)

export const yarnTableFile = (): string => preloadedTable().resolveToUnqualified('pnpapi', null)

/** As `require.resolve` in a folder that may be a guest's, where Yarn would run whatever table it finds. */
export function resolveAsRequire(specifier: string, folder: string): string {
  const isInProject = process.versions.pnp && preloadedTable().findPackageLocator(child(folder, ''))
  const options = { paths: [folder], plugnplay: Boolean(isInProject) }
  return Module.createRequire(child(folder, '_')).resolve(specifier, options)
}

/** The preloaded table, as it is now. */
export function currentYarnTable(disk: Disk): YarnTable {
  const preloaded = preloadedTable()
  const file = yarnTableFile()
  // An upgrade leaves the old archive in place, so only these show that an answer is out of date.
  const files = [file, child(dirname(file), '.pnp.data.json')]
  const [code, data] = files.map((path) => orNothing(() => disk.read(path)))
  const isAsLoaded = (data ? files : [file]).every((path) => disk.isUnchangedSince(path, performance.timeOrigin))
  if (!code || isAsLoaded) return preloaded
  // Yarn itself notices an upgrade up to half a second late, and one in the data file never.
  const module = { exports: preloaded }
  const scope = { module, require: Module.createRequire(file), __filename: file, __dirname: dirname(file) }
  process.getBuiltinModule('node:vm').compileFunction(String(code), Object.keys(scope))(...Object.values(scope))
  return module.exports
}

export function folderInYarnStore(table: YarnTable, name: string, folder: string): string | undefined {
  const issuer = child(folder, '')
  if (!table.findPackageLocator(issuer)) return undefined
  return orNothing(() => dirname(table.resolveToUnqualified(`${name}/package.json`, issuer)))
}
