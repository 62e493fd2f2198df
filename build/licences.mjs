import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

/** The licence of the package in `folder`, as a comment. */
export function licenceIn(folder) {
  const { name, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry))
  const text = file ? readFileSync(join(folder, file), 'utf8') : license
  return `/*! Includes ${name}.\n${text.replaceAll('*/', '* /')}*/\n`
}

/** The licences of the libraries among a bundle's `inputs`, as esbuild's metafile lists them. */
export function licencesOf(inputs) {
  const folders = Object.keys(inputs).flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? [])
  return [...new Set(folders)].sort().map(licenceIn).join('')
}

/** Ends each file of a build with the licences of the libraries in it, after `own`. */
export function appendLicences({ outputs }, own = '') {
  for (const [path, { inputs }] of Object.entries(outputs)) {
    if (!path.endsWith('.map')) writeFileSync(path, own + licencesOf(inputs), { flag: 'a' })
  }
}
