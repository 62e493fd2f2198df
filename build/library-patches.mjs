// Changes that the build makes to the libraries that it bundles.
import { readFileSync } from 'node:fs'
import { sep } from 'node:path'

/**
 * Leaves import-meta-resolve as the algorithm of "exports" and "imports" alone: the default resolver reads the disk for
 * it, so that one cache and one confinement cover both.
 */
const resolverPatches = {
  'index.js': [[/.*/s, "export {hooks} from './lib/package-json-reader.js'; export * from './lib/resolve.js'"]],
  'lib/package-json-reader.js': [
    // Its own reader fails on a byte order mark, and remembers an absent file for ever.
    [
      'export function read(',
      'export const hooks = {}\nexport const read = (path, {base}) => hooks.read(path, Boolean(base))\nfunction unused(',
    ],
  ],
  'lib/resolve.js': [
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
  'lib/errors.js': [
    ["import v8 from 'node:v8'", 'const v8 = {startupSnapshot: {isBuildingSnapshot: () => false}}'],
    ["import assert from 'node:assert'", 'const assert = {ok() {}}'],
  ],
}

/** For each file of a library, what to replace. The build fails if an upgrade has moved one of these. */
const patches = {
  'import-meta-resolve': resolverPatches,
  // It follows Node 12, which took things for equal that later ones do not, and NaN for unlike itself.
  assert: {
    'build/assert.js': [
      [/if \(actual ([!=])= expected\)/g, 'if ((actual == expected || objectIs(actual, expected)) $1== true)'],
    ],
    'build/internal/util/comparisons.js': [
      ['return val1 == val2;', 'return val1 == val2 || objectIs(val1, val2);'],
      [
        'if (val1Tag !== val2Tag)',
        "if (val1Tag !== val2Tag || (val1Tag === '[object URL]' && val1.href !== val2.href))",
      ],
      ['!areSimilarRegExps(val1, val2)', '$& || val1.lastIndex !== val2.lastIndex'],
      [
        /Keys = Object\.keys\((val[12])\)/g,
        "Keys = [...new Set([...Object.keys($1), ...['cause', 'errors'].filter((key) => $1 instanceof Error && Object.hasOwn($1, key))])]",
      ],
    ],
  },
  buffer: {
    'index.js': [
      [
        /^function (\w+ToBytes|\w+Slice|hexWrite|blitBuffer) /gm,
        "const {$1} = require('own-codecs')\nfunction unused_$1",
      ],
      ["const base64 = require('base64-js')", ''],
      [/^const hexSliceLookupTable = .*?^\}\)\(\)/ms, ''],
      // As in Node, the length is reckoned without decoding.
      ['base64ToBytes(string).length', '(len - string.slice(-2).match(/=*$/)[0].length) * 3 >>> 2'],
      // Node takes any Uint8Array for these.
      [/!Buffer\.isBuffer\((b|target)\)\) throw/g, '!isInstance($1, Uint8Array)) throw'],
      [
        /typeof val === 'string'(?=\) \{\s+val = Buffer)/,
        '$& || (isInstance(val, Uint8Array) && !Buffer.isBuffer(val))',
      ],
      [
        "str += ' ... '",
        "str += ' ... ' + (this.length - max) + (this.length - max > 1 ? ' more bytes' : ' more byte')",
      ],
      // It predates base64url, though it reads that alphabet.
      [/case 'base64':(?!\s+return base64Slice)/g, "case 'base64url': $&"],
      [
        /case 'base64':\s+return base64Slice/,
        "case 'base64url': return require('own-codecs').base64urlSlice(this, start, end)\n$&",
      ],
    ],
  },
  events: {
    'events.js': [
      [
        'function listenerCount(type) {',
        'function listenerCount(type, one) { if (one) return this.listeners(type).filter((each) => each === one).length;',
      ],
    ],
  },
  'path-browserify': {
    'index.js': [["(pathObject.ext || '')", "(pathObject.ext || '').replace(/^[^.]/, '.$$&')"]],
  },
  string_decoder: {
    'lib/string_decoder.js': [
      // It would turn any other view into a list of numbers.
      [
        /(?:write = function |function simpleWrite)\(buf\) \{/g,
        "$& if (typeof buf === 'string') return buf; if (!Buffer.isBuffer(buf)) buf = Buffer.from(buf.buffer, buf.byteOffset, buf.byteLength);",
      ],
      [/case 'base64':$/gm, "case 'base64url': $&"],
      [/toString\('base64'/g, 'toString(this.encoding'],
    ],
  },
  unenv: {
    'dist/runtime/node/internal/events/events.mjs': [
      // Its AbortError is a plain Error. Its classes, which we do not take, need async hooks.
      [/^import \{ AsyncResource \}.*/, "import { abortError, checkSignal, wrongType } from 'own-abort'"],
      // It checks no signal, and its other refusals have no type, code or sentence.
      [/const signal = (options\??\.signal);/g, 'const signal = checkSignal($1);'],
      [/new ERR_INVALID_ARG_TYPE\(/g, 'wrongType('],
      [/new AbortError\(undefined, \{ cause: signal\?\.reason \}\)/g, 'abortError(signal)'],
      [/^(export )?class \w*EventEmitter.*?^\}/gms, ''],
      // A fault: it adds to Array.prototype, and removes no listener.
      ['Array.prototype.push(listeners, ', 'listeners.push('],
    ],
    'dist/runtime/node/url.mjs': [
      // Node spares packages this warning.
      ['if (!urlParseWarned)', 'if (false)'],
      // Punycode alone neither folds case nor refuses a bad name.
      [
        'domainToASCII = punnycode.toASCII',
        "domainToASCII = (name) => URL.canParse('ws://' + name) ? new URL('ws://' + name).hostname : ''",
      ],
      ['domainToUnicode = punnycode.toUnicode', 'domainToUnicode = (name) => punnycode.toUnicode(domainToASCII(name))'],
    ],
  },
  util: {
    // Packages name this symbol without importing util.
    'util.js': [["Symbol('util.promisify.custom')", "Symbol.for('nodejs.util.promisify.custom')"]],
  },
}

export const libraryPatches = {
  name: 'library-patches',
  setup(bundler) {
    bundler.onLoad({ filter: /node_modules.*\.m?js$/ }, ({ path }) => {
      const parts = path.split(sep)
      const [library, ...file] = parts.slice(parts.lastIndexOf('node_modules') + 1)
      const changes = patches[library]?.[file.join('/')]
      if (!changes) return undefined
      let contents = readFileSync(path, 'utf8')
      for (const [before, after] of changes) {
        const patched = contents.replace(before, after)
        if (patched === contents) throw new Error(`${path} no longer contains ${before}`)
        contents = patched
      }
      return { contents }
    })
  },
}
