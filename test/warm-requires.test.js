// A guest's requires share one look at the disk for as long as it touches nothing outside. Each way out must end that.
import assert from 'node:assert/strict'
import { rmSync } from 'node:fs'
import { describe, test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { createSandbox, run } from 'loadline/quickjs'
import { project } from './support/project.js'
import { loader } from './support/service.js'

/** `./word` is a folder's index, as first.js finds, until a file of that name comes to shadow it. */
const files = {
  'package.json': { type: 'commonjs' },
  'first.js': "require('./word')",
  'word/index.js': "module.exports = 'index'",
  'writer.mjs': loader(
    `if (specifier === 'write:nothing') throw new Error('refused')
    if (existsSync(new URL('./armed', import.meta.url))) writeFileSync(new URL('./word.js', import.meta.url), "module.exports = 'written'")
    if (specifier === 'write:and-fail') throw new Error('failed')
    return { key: specifier, type: 'application/node', body: '' }`,
    "import { existsSync, writeFileSync } from 'node:fs'",
  ),
}
const writer = { loaders: [{ use: './writer.mjs', filter: { specifier: /^write:/ } }] }

const running = (between, optionsFor, before = '') => ({
  // Inside a function, so that nothing is prefetched, and at the top level, where it is.
  mains: [
    `const { write } = require('host'); (() => { ${before} require('./first'); ${between}; exports.word = require('./word') })()`,
    `const { write } = require('host')\nrequire('./first')\n${between}\nexports.word = require('./word')`,
  ],
  async observe(entry, write, options) {
    return (await run(entry, { ...options, modules: { host: { write } }, ...optionsFor?.(write) })).exports.word
  },
})

const startThread = "try { require('write:nothing') } catch {}"

const ways = {
  'a host function': running('write()'),
  'its output': running('console.log()', (stdout) => ({ stdout })),
  'a loader': running("require('write:now')", () => writer),
  'a loader that fails': running("try { require('write:and-fail') } catch {}", () => writer, startThread),
  'the host, between two calls': {
    mains: ["exports.first = () => require('./first'); exports.word = () => require('./word')"],
    async observe(entry, write, options) {
      const sandbox = await createSandbox(entry, options)
      await sandbox.call('first')
      write()
      return sandbox.call('word').finally(() => sandbox.close())
    },
  },
}

describe('a file that shadows another counts for the next require, if it is written by', () => {
  for (const [name, { mains, observe }] of Object.entries(ways)) {
    test(name, async () => {
      for (const main of mains) {
        const app = project({ ...files, 'main.js': main })
        const options = { root: app.root, cache: project().root }
        for (const isWritten of [true, false, false, true]) {
          for (const file of ['word.js', 'armed']) rmSync(app.path(file), { force: true })
          if (isWritten) app.write('armed', '')
          // Only a folder that has been at rest vouches for what it lacks.
          await sleep(25)
          const write = () => void (isWritten && app.write('word.js', "module.exports = 'written'"))
          assert.equal(await observe(app.path('main.js'), write, options), isWritten ? 'written' : 'index')
        }
      }
    })
  }
})
