// `test` and `run` for a file whose tests hold for every QuickJS engine. Its tests must not run concurrently.
import { test as testOnce } from 'node:test'
import { run as runOn } from 'loadline/quickjs'
import { engines } from './programs.js'

/** The engine of the test that is running. */
export let engine

export function test(name, body) {
  for (const each of engines) {
    testOnce(`${name} (${each})`, (t) => {
      engine = each
      return body(t)
    })
  }
}

export const run = (entry, options) => runOn(entry, { engine, ...options })
