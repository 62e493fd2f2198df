import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer, request } from 'node:http'
import { createLoaderService } from 'loadline'
import { serve } from 'loadline/server'
import { loadline, project } from './project.js'

/** A service whose chain ends at `remote`. It must not block while a server in this process has to answer it. */
export function client(t, remote, { token, loaders = [], root = project().root, ...options } = {}) {
  const service = createLoaderService({ root, loaders: [...loaders, { remote, token }], timeout: 20_000, ...options })
  t.after(() => service.close())
  return service
}

/** A project, and a server in this process whose loaders are its .mjs files. */
export async function served(t, files, options = {}) {
  const app = project({ notes: '', ...files })
  const loaders = Object.keys(files).flatMap((name) => (name.endsWith('.mjs') ? [`./${name}`] : []))
  const server = await serve({ root: app.root, loaders, ...options })
  t.after(() => server.close())
  const notes = () => readFileSync(app.path('notes'), 'utf8').split('\n').slice(0, -1)
  return { ...app, remote: server.url, notes }
}

/** `loadline serve` in a process of its own. */
export async function replica(t, app, flags = [], env = {}) {
  const finished = loadline(['serve', '--port', '0', ...flags], { cwd: app.root, env })
  t.after(() => finished.child.kill('SIGKILL'))
  const [line] = await once(finished.child.stdout, 'data')
  return { remote: line.trim(), child: finished.child, finished }
}

/** Any HTTP server on loopback. */
export async function mock(t, handler) {
  const server = createServer(handler).listen(0, '127.0.0.1')
  t.after(() => server.close().closeAllConnections())
  await once(server, 'listening')
  return `http://127.0.0.1:${server.address().port}`
}

/** A load balancer that takes the replicas in turn, whatever became of them. */
export function balancer(t, remotes, onRequest = () => {}) {
  let count = 0
  return mock(t, (incoming, response) => {
    onRequest()
    const outgoing = request(remotes[count++ % remotes.length], { method: 'POST', headers: incoming.headers })
    outgoing.on('error', () => (response.headersSent ? response.destroy() : response.writeHead(502).end()))
    outgoing.on('response', (answer) => {
      answer.on('error', () => response.destroy()).pipe(response.writeHead(answer.statusCode, answer.headers))
    })
    incoming.pipe(outgoing)
  })
}

export async function statusOf(url, options, body) {
  const [response] = await once(request(url, { agent: false, ...options }).end(body), 'response')
  response.destroy()
  return response.statusCode
}
