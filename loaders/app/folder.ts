import { lstatSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs'
import { dirname, isAbsolute, join, relative, sep } from 'node:path'
import { type AppSource, badOption, checkSize, followLinks, notFound, unreadable } from './source.ts'

export function folderSource(folder: string): AppSource {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) throw badOption(`there is no folder ${folder}`)
  const root = realpathSync.native(folder)

  function targetOf(path: string): string | undefined {
    const link = join(root, path)
    if (!lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink()) return undefined
    const target = readlinkSync(link)
    return (isAbsolute(target) ? relative(dirname(link), target) : target).replaceAll(sep, '/')
  }

  /** Only regular files count: opening a pipe would wait for a writer. */
  function locate(path: string): string {
    const file = join(root, followLinks(path, targetOf))
    const stats = statSync(file)
    if (!stats.isFile()) throw notFound(path)
    checkSize(path, stats.size)
    return file
  }

  return {
    find(path) {
      explained(path, () => locate(path))
      // Located again, since a rebuild may come between finding and reading.
      return { read: () => explained(path, () => readFileSync(locate(path))) }
    },
  }
}

function explained<T>(path: string, access: () => T): T {
  try {
    return access()
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    if (code === 'ENOENT' || code === 'ENOTDIR' || code === 'ENAMETOOLONG') throw notFound(path)
    throw code === 'EACCES' || code === 'EPERM' ? unreadable(path) : error
  }
}
