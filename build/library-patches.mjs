// Bundles import-meta-resolve as the algorithm of "exports" and "imports" alone: the default
// resolver reads the disk for it, so that one cache and one confinement cover both.
import { readFileSync } from 'node:fs'
import { basename } from 'node:path'

/** For each of the library's files, what to replace. The build fails if an upgrade has moved one of these. */
const patches = {
  'index.js': [[/.*/s, "export {hooks} from './lib/package-json-reader.js'; export * from './lib/resolve.js'"]],
  'package-json-reader.js': [
    // Its own reader fails on a byte order mark, and remembers an absent file for ever.
    [
      'export function read(',
      'export const hooks = {}\nexport const read = (path, {base}) => hooks.read(path, Boolean(base))\nfunction unused(',
    ],
  ],
  'resolve.js': [
    ['function packageExportsResolve(', 'export $&'],
    ['export function defaultResolve(', 'function defaultResolve('],
    // A fault: where no nested condition matches, Node goes on to the next outer one.
    [/return null(\s+\}\s+if \(target === null\))/, 'return undefined$1'],
    // A fault: an "imports" pattern with text after its star never matches.
    ['name.startsWith(key.slice(0, -1))', 'name.startsWith(key.slice(0, patternIndex))'],
    // Node 24 lets a name start with "#/".
    [" || name.startsWith('#/')", ''],
    [/return legacyMainResolve\(.*/, "return Object.assign(new URL('.', packageJsonUrl), {wantsMain: true})"],
    [/return finalizeResolution\(.*/, 'return resolved'],
    ["import process from 'node:process'", 'const process = {noDeprecation: true}'],
    ["import assert from 'node:assert'", 'const assert = {ok() {}}'],
  ],
  // These two builtins take milliseconds to load.
  'errors.js': [
    ["import v8 from 'node:v8'", 'const v8 = {startupSnapshot: {isBuildingSnapshot: () => false}}'],
    ["import assert from 'node:assert'", 'const assert = {ok() {}}'],
  ],
}

export const libraryPatches = {
  name: 'library-patches',
  setup(bundler) {
    bundler.onLoad({ filter: /import-meta-resolve.*\.js$/ }, ({ path }) => {
      let contents = readFileSync(path, 'utf8')
      for (const [before, after] of patches[basename(path)] ?? []) {
        const patched = contents.replace(before, after)
        if (patched === contents) throw new Error(`${path} no longer contains ${before}`)
        contents = patched
      }
      return { contents }
    })
  },
}
