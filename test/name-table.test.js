import assert from 'node:assert/strict'
import { test } from 'node:test'
import fc from 'fast-check'
import { NameTable } from '../.build/internals.js'

test('a name table agrees with a Map, across growth', () => {
  const scope = fc.constantFrom(null, '', 'a', 'ab', 'null')
  const name = fc.oneof(fc.constantFrom('', 'b', 'ab'), fc.nat(3000).map(String))
  const steps = fc.array(fc.tuple(scope, name, fc.boolean()), { minLength: 3000, maxLength: 5000 })
  const property = fc.property(steps, (steps) => {
    const [table, model] = [new NameTable(), new Map()]
    for (const [index, [scope, name, isSet]] of steps.entries()) {
      const id = JSON.stringify([scope, name])
      if (isSet) {
        table.set(scope, name, index)
        model.set(id, index)
      } else assert.equal(table.get(scope, name), model.get(id))
    }
    assert.equal(table.size, model.size)
  })
  fc.assert(property, { seed: 20270102, numRuns: 10, endOnFailure: true })
})
