import { once } from 'node:events'
import { createServer } from 'node:http'
import { extname } from 'node:path'
import { createLoaderService } from 'loadline'
import { loadline, node, project } from './project.js'

export const folderOf = (files) => project({ 'package.json': undefined, ...files }).root

/** The path of what `loadline pack` makes of these files. */
export async function packed(files, ...flags) {
  const out = project().path('app')
  const { status, stderr } = await loadline(['pack', folderOf(files), '--out', out, ...flags])
  if (status !== 0) throw new Error(stderr)
  return out
}

/** The URL of a server on loopback, closed after the test. */
export async function listen(t, handle) {
  const server = createServer(handle).listen(0, '127.0.0.1')
  await once(server, 'listening')
  t.after(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

const contentTypes = { '.js': 'text/javascript; charset=utf-8', '.json': 'application/json', '.html': 'text/html' }

const serving = (files) => (request, response) => {
  const path = decodeURIComponent(request.url.slice(1).split('?')[0])
  if (!Object.hasOwn(files, path)) return response.writeHead(404).end()
  response.writeHead(200, { 'content-type': contentTypes[extname(path)] ?? 'text/plain' }).end(files[path])
}

const appLoader = (options) => ({ use: 'loadline:app', options })

/** Each runs the application made of `files`, and gives its status and output. */
export const sources = {
  folder: (files) => loadline(['run', folderOf(files)]),
  archive: async (files) => loadline(['run', await packed(files)]),
  executable: async (files) => node([], { executable: await packed(files, '--executable') }),
  memory: (files) => loadline(['run', 'loadline://app/', '--loader', JSON.stringify(appLoader({ files }))]),
  server: async (files, t) => loadline(['run', await listen(t, serving(files))]),
}

/** A service with only the application's loader, and ways to ask it as the application would. */
export function appService(t, options) {
  const service = createLoaderService({ loaders: [appLoader(options)], timeout: 20_000 })
  t.after(() => service.close())
  const ask = (specifier, attributes) => service.resolve({ referrer: 'loadline://app/main.js', specifier, attributes })
  const read = async (specifier) => Buffer.from((await ask(specifier, { type: 'bytes' })).body).toString()
  return { service, ask, read }
}
