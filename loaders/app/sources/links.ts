import { isSecret } from '../../../src/loader/index.ts'
import { failure } from '../../errors.ts'
import { outsideRoot, secret } from '../errors.ts'

const maxLinks = 40

/**
 * Follows the symbolic links in a path. Nothing outside the root is looked at, so a refusal says nothing of what is
 * there. `targetOf` gives a link's target, with forward slashes, and `undefined` for anything else.
 */
export function followLinks(path: string, targetOf: (path: string) => string | undefined): string {
  const real: string[] = []
  const waiting = path.split('/').reverse()
  let links = 0
  for (let name = waiting.pop(); name !== undefined; name = waiting.pop()) {
    if (name === '..' && real.pop() === undefined) throw outsideRoot(`/${path}`)
    if (name === '' || name === '.' || name === '..') continue
    const target = targetOf([...real, name].join('/'))
    if (target === undefined) real.push(name)
    else if (/^(\/|[a-z]:)/i.test(target)) throw outsideRoot(`/${path}`)
    else if (++links > maxLinks) throw failure('ELOOP', `The links in '/${path}' go round in a circle.`)
    else waiting.push(...target.split('/').reverse())
  }
  const followed = real.join('/')
  if (links > 0 && isSecret(followed)) throw secret(path)
  return path.endsWith('/') ? `${followed}/` : followed
}
