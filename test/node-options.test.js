import assert from 'node:assert/strict'
import { test } from 'node:test'
import { register, runMain } from 'loadline/node'

const refusal = (message) => ({ name: 'LoaderError', code: 'ERR_INVALID_ARG_VALUE', message })

test('register takes a service, and not its options', () => {
  assert.throws(() => register({ loaders: [] }), refusal(/^service must be the result of createLoaderService/))
})

test('runMain refuses bad arguments, also for a program that needs no service', () => {
  assert.throws(() => runMain(import.meta.url, [], { loader: ['./policy.js'] }), refusal(/not 'loader'/))
  assert.throws(() => runMain(import.meta.url, [], { timeout: '5' }), refusal(/^options.timeout must be/))
  assert.throws(() => runMain(import.meta.url, { loaders: [] }), refusal(/^args must be/))
  assert.throws(() => runMain(5, [], {}), refusal(/^key must be/))
})
