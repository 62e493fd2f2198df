// Other ways to call a plugin. They have no loaders, so each gets it as one bundled script.
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { buildSync } from 'esbuild'
import { getQuickJS, type QuickJSHandle } from 'quickjs-emscripten'
import { QuickJS } from 'quickjs-wasi'
import { fixture, repository } from './paths.ts'

export type Call = (name: string, args: unknown[]) => unknown

/** `fresh` starts each call from the state after loading, and `live` keeps one state. */
export interface Peer {
  fresh?: Call
  live?: Call
}

export const plugin = fixture('sandboxes/plugin.js')
export const timeLimit = 10_000

const [bundle] = buildSync({ entryPoints: [plugin], bundle: true, write: false, globalName: 'plugin' }).outputFiles
const script = `${bundle?.text};globalThis.plugin={...plugin}`

/** Arguments go in the quickest way that the library has, and `dump` is its way out. There is no time limit. */
async function emscripten(): Promise<Peer> {
  const context = (await getQuickJS()).newContext()
  const evaluate = (code: string): QuickJSHandle => context.unwrapResult(context.evalCode(code))
  const exports = evaluate(script)
  const parse = evaluate('JSON.parse')
  const functions: Record<string, QuickJSHandle> = {}
  function toHandle(value: unknown): QuickJSHandle {
    if (typeof value === 'number') return context.newNumber(value)
    if (typeof value === 'string') return context.newString(value)
    const text = context.newString(JSON.stringify(value))
    return text.consume((json) => context.unwrapResult(context.callFunction(parse, context.undefined, json)))
  }
  return {
    live(name, args) {
      functions[name] ??= context.getProp(exports, name)
      const handles = args.map(toHandle)
      const result = context.unwrapResult(context.callFunction(functions[name], context.undefined, handles))
      for (const handle of handles) handle.dispose()
      return result.consume(context.dump)
    },
  }
}

async function wasi(): Promise<Peer> {
  const wasm = new WebAssembly.Module(readFileSync(createRequire(import.meta.url).resolve('quickjs-wasi/quickjs.wasm')))
  const origin = await QuickJS.create(wasm)
  origin.evalCode(script).dispose()
  const snapshot = origin.snapshot()
  return {
    async fresh(name, args) {
      const vm = await QuickJS.restore(snapshot, wasm)
      const callee = vm.global.getProp('plugin').getProp(name)
      const result = vm.dump(vm.callFunction(callee, vm.undefined, ...args.map((value) => vm.hostToHandle(value))))
      vm.dispose()
      return result
    },
  }
}

/** These peers are no dependencies of the project. BENCH_PEERS may name a folder in which they are installed. */
function optional(name: string): ReturnType<typeof JSON.parse> {
  const { resolve: find } = createRequire(join(resolve(process.env.BENCH_PEERS ?? repository), '_.js'))
  return import(pathToFileURL(find(name)).href)
}

async function isolatedVm(): Promise<Peer> {
  const { Isolate } = (await optional('isolated-vm')).default
  const options = { arguments: { copy: true }, result: { copy: true }, timeout: timeLimit }
  const snapshot = Isolate.createSnapshot([{ code: script }])
  const start = () => {
    const isolate = new Isolate({ snapshot, memoryLimit: 512 })
    return { isolate, exports: isolate.createContextSync().global.getSync('plugin', { reference: true }) }
  }
  const kept = start()
  const functions: Record<string, ReturnType<typeof optional>> = {}
  return {
    fresh(name, args) {
      const { isolate, exports } = start()
      const result = exports.getSync(name, { reference: true }).applySync(undefined, args, options)
      isolate.dispose()
      return result
    },
    live(name, args) {
      functions[name] ??= kept.exports.getSync(name, { reference: true })
      return functions[name].applySync(undefined, args, options)
    },
  }
}

/** It has no snapshots, so a fresh state means evaluating the script again. */
async function sebastianWessel(): Promise<Peer> {
  const { loadQuickJs } = await optional('@sebastianwessel/quickjs')
  const { runSandboxed } = await loadQuickJs((await import('@jitl/quickjs-ng-wasmfile-release-sync')).default)
  type Session = { evalCode(code: string): Promise<{ data: unknown }> }
  const call = async ({ evalCode }: Session, name: string, args: unknown[]) =>
    (await evalCode(`export default plugin.${name}(...${JSON.stringify(args)})`)).data
  const within = (use: (session: Session) => unknown) =>
    runSandboxed((session: Session) => session.evalCode(script).then(() => use(session)))
  const kept = await new Promise<Session>((give) => within((session) => new Promise(() => give(session))))
  return {
    fresh: (name, args) => within((session) => call(session, name, args)),
    live: (name, args) => call(kept, name, args),
  }
}

export async function startPeers(): Promise<Record<string, Peer>> {
  const peers: Record<string, Peer> = { 'quickjs-emscripten': await emscripten(), 'quickjs-wasi': await wasi() }
  for (const [name, start] of Object.entries({
    'isolated-vm': isolatedVm,
    '@sebastianwessel/quickjs': sebastianWessel,
  })) {
    try {
      peers[name] = await start()
    } catch (error) {
      console.log(`  ${name} is left out: ${(error as Error).message.split('\n')[0]}`)
    }
  }
  return peers
}
