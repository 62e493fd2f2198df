import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { repository } from './project.js'

/** The example in a shipped loader's section of the manual, as arguments of the command. */
export function documented(name) {
  const page = readFileSync(join(repository, 'docs/shipped-loaders.md'), 'utf8')
  return ['--loader', new RegExp(`^## loadline:${name}$.*?\`\`\`json\\s(.*?)\`\`\``, 'ms').exec(page)[1].trim()]
}

export const engines = ['quickjs', 'node']
