import { mkdirSync, rmSync, statSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'

/** Makes a path a file with this text, a link `{ to }`, or with `null` absent. A file keeps its inode and its mtime. */
export function edit(root, { path: name, content }) {
  const path = join(root, name)
  if (typeof content !== 'string') rmSync(path, { force: true })
  if (content === null) return
  mkdirSync(dirname(path), { recursive: true })
  if (content.to) return symlinkSync(content.to, path)
  const before = statSync(path, { throwIfNoEntry: false })
  writeFileSync(path, content)
  if (before) utimesSync(path, before.atime, before.mtime)
}
