import { lstatSync, readFileSync, readlinkSync, statSync } from 'node:fs'
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path'
import { type Disk, isSecret, realPath, spelledAsOnDisk } from '../../src/loader/index.ts'
import { type AppSource, badOption, checkSize, followLinks, notFound, refuseSecret, unreadable } from './source.ts'

export function folderSource(folder: string, disk: Disk): AppSource {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) throw badOption(`there is no folder ${folder}`)
  let root = realPath(folder)

  function targetOf(path: string): string | undefined {
    const link = join(root, path)
    if (!lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink()) return undefined
    const target = readlinkSync(link)
    return (isAbsolute(target) ? relative(dirname(link), target) : target).replaceAll(sep, '/')
  }

  /** Only regular files count: opening a pipe would wait for a writer. */
  function locate(path: string): string {
    const real = followLinks(path, targetOf)
    // An archive holds what somebody chose to put in it, but a folder also what tools have left there.
    refuseSecret(real, path, isSecret)
    const file = join(root, real)
    const spelled = spelledAsOnDisk(file)
    if (spelled !== file) refuseSecret(relative(root, spelled), path, isSecret)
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
    basisOf: (path) => disk.basisOf([resolve(folder, path)]),
    forget() {
      root = realPath(folder)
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
