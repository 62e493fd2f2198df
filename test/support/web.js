import { listen } from './app-sources.js'
import { documented } from './documented.js'
import { loadline } from './project.js'

/** A server on loopback. A route is JavaScript, `{ status, body, ...headers }` or a handler, and may be changed. */
export async function web(t, routes) {
  const requests = []
  const sockets = new Set()
  const origin = await listen(t, (request, response) => {
    requests.push(request.url + (request.headers['if-none-match'] ? ' if changed' : ''))
    sockets.add(request.socket)
    const route = routes[request.url] ?? { status: 404 }
    if (typeof route === 'function') return route(request, response)
    const { status = 200, body, ...headers } = typeof route === 'string' ? { body: route } : route
    if (headers.etag && headers.etag === request.headers['if-none-match']) return response.writeHead(304).end()
    response.writeHead(status, { 'content-type': 'text/javascript', ...headers }).end(body)
  })
  const { host } = new URL(origin)
  const entry = (options) => ({ use: 'loadline:http', options: { allow: [host], ...options } })
  return { origin, host, routes, sockets, entry, takeRequests: () => requests.splice(0).sort() }
}

/** Runs the command in a project, with these loader entries. */
export const runWith = (app, entry, loaders, ...flags) =>
  loadline(['run', entry, ...loaders.flatMap((loader) => ['--loader', JSON.stringify(loader)]), ...flags], {
    cwd: app.root,
  })

/** The entry that the manual gives as a loader's example. */
export const documentedEntry = (name) => JSON.parse(documented(name)[1])
