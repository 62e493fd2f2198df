// Prints the bytes of resident memory that a service with one user loader adds, its library code included.
import assert from 'node:assert/strict'
import { pathToFileURL } from 'node:url'
import { fixture, repository } from '../harness/paths.ts'

const specifier = pathToFileURL(fixture('programs/one-line.js')).href
const before = process.memoryUsage.rss()
const { createLoaderService } = await import('loadline')
const service = createLoaderService({ root: repository, loaders: [fixture('latency/forward.js')] })
const { body } = service.resolveSync({ specifier })
const added = process.memoryUsage.rss() - before

assert.match(new TextDecoder().decode(body), /console\.log/)
console.log(String(added))
