import { spawn } from 'node:child_process'
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'

export const repository = fileURLToPath(new URL('../..', import.meta.url))
export const cli = join(repository, 'dist/cli.cjs')
/** For scripts outside the repository, which cannot import the package by name. */
export const distUrl = (file) => pathToFileURL(join(repository, 'dist', file)).href

const folders = []
process.on('exit', () => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true })
})

// Services and child processes inherit this, so no test touches the user's own cache.
process.env.XDG_CACHE_HOME = project({ 'package.json': undefined }).root

/** Writes `{ 'a/b.js': content }` into a temporary folder, with an ES module package.json unless one is given. */
export function project(files = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'loadline-')))
  folders.push(root)
  const path = (name) => join(root, name)
  const write = (name, content) => {
    mkdirSync(dirname(path(name)), { recursive: true })
    const isRaw = typeof content === 'string' || content instanceof Uint8Array
    writeFileSync(path(name), isRaw ? content : JSON.stringify(content))
  }
  for (const [name, content] of Object.entries({ 'package.json': { type: 'module' }, ...files })) {
    if (content !== undefined) write(name, content)
  }
  return { root, path, write, url: (name) => pathToFileURL(path(name)).href }
}

/** Runs Node in a child process, which can be killed where a blocked test could not. */
export function node(args, { executable = process.execPath, env, ...options } = {}) {
  const { NODE_TEST_CONTEXT, ...inherited } = process.env
  const child = spawn(executable, args, {
    timeout: 60_000,
    killSignal: 'SIGKILL',
    env: { ...inherited, ...env },
    ...options,
  })
  const output = { stdout: '', stderr: '' }
  for (const stream of ['stdout', 'stderr']) {
    child[stream]?.setEncoding('utf8').on('data', (text) => {
      output[stream] += text
    })
  }
  const finished = new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (status, signal) => resolve({ status, signal, ...output }))
  })
  return Object.assign(finished, { child })
}

export const loadline = (args, options) => node([cli, ...args], options)

/** The files of a cache folder that hold this text. */
export const entriesWith = (folder, part) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .flatMap((entry) => (entry.isFile() ? join(entry.parentPath, entry.name) : []))
    .filter((path) => readFileSync(path).includes(part))

export const text = (bytes) => new TextDecoder().decode(bytes)
