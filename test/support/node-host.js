import assert from 'node:assert/strict'
import { cli, distUrl, node, project } from './project.js'
import { loader } from './service.js'

export const preload = ['--import', distUrl('register.js')]

/** Absent before Node 22.15. */
export const { registerHooks } = process.getBuiltinModule('node:module')

/** Turns .txt files into CommonJS, slowly, and serves `virtual:name` and `bare-name` from the files `name.virtual`. */
export const textLoader = loader(`
  await sleep(1)
  const name = /^(?:virtual:|bare-)(.*)/.exec(specifier)?.[1]
  if (name) {
    const { body } = await parent.resolve({ specifier: './' + name + '.virtual', attributes: { type: 'text' } })
    return { key: specifier, type: name.endsWith('esm') ? 'text/javascript' : 'application/node', body: await body.text() }
  }
  if (specifier === 'denied') throw Object.assign(new Error('Not that one'), { code: 'E_DENIED' })
  const found = await parent.resolve(request)
  if (!found.key.endsWith('.txt') || request.attributes.type) return found
  return { key: found.key, type: 'application/node', body: async () => 'exports.text = ' + JSON.stringify(await found.body.text()) }`)

/** A project, and the ways to start a program in it with `loaders`. */
export function nodeProject(files, loaders = []) {
  const app = project(files)
  const start = (args, env) => node(args, { cwd: app.root, env: { XDG_CACHE_HOME: app.path('.cache'), ...env } })
  app.write(
    'by-register.mjs',
    `import { createLoaderService } from ${JSON.stringify(distUrl('index.js'))}
    import { register } from ${JSON.stringify(distUrl('node.js'))}
    const loaders = ${JSON.stringify(loaders)}.map((name) => new URL(name, import.meta.url))
    register(createLoaderService({ loaders, host: { double: (n) => n * 2 } }))
    await import('./' + process.argv[2])`,
  )
  return {
    ...app,
    plain: start,
    preload: (args, env) => start([...preload, ...args], { LOADLINE_LOADERS: loaders.join(), ...env }),
    command: (args, env) =>
      start([cli, 'run', '--engine', 'node', ...loaders.flatMap((name) => ['--loader', name]), ...args], env),
    register: (args) => start(['by-register.mjs', ...args]),
  }
}

/** What a program printed, if it succeeded. */
export async function printed(run) {
  const { status, stdout, stderr } = await run
  assert.equal(status, 0, stderr)
  return stdout.trim()
}
