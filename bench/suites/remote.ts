// A program that imports lodash-es, date-fns and d3, from two `loadline serve` replicas behind nginx.
import assert from 'node:assert/strict'
import { type ChildProcess, execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { cli, fixture, repository } from '../harness/paths.ts'
import { outputOf } from '../harness/processes.ts'
import { printFigure, printHeading } from '../harness/report.ts'
import { median } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

const program = fixture('programs/libraries.js')
const addedMilliseconds = 20

export default async function remote({ quick }: Settings): Promise<void> {
  printHeading('A program that imports lodash-es, date-fns and d3, from two replicas behind nginx')
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']
  const nginx = folders.map((folder) => join(folder, 'nginx')).find(existsSync)
  if (!nginx) return console.log('  Skipped: nginx is not installed. On Debian: apt-get install nginx-light')

  const folder = mkdtempSync(join(tmpdir(), 'loadline-nginx-'))
  const serve = [cli, 'serve', '--port', '0', '--root', repository]
  const replicas = [0, 1].map(() => spawn(process.execPath, serve, { stdio: ['ignore', 'pipe', 'inherit'] }))
  const children: ChildProcess[] = [...replicas]
  const port = await freePort()
  const distant = delayingProxy(port)
  try {
    const signal = AbortSignal.timeout(20_000)
    const urls = await Promise.all(replicas.map(async ({ stdout }) => String(await once(stdout, 'data', { signal }))))
    writeFileSync(join(folder, 'nginx.conf'), configuration(port, urls))
    children.push(spawn(nginx, ['-p', folder, '-c', 'nginx.conf', '-e', 'error.log'], { stdio: 'inherit' }))
    while (!(await fetch(`http://127.0.0.1:${port}/health`).catch(() => false))) await sleep(20, null, { signal })

    const expected = outputOf([program])
    const log = (): string[] => readFileSync(join(folder, 'access.log'), 'utf8').split('\n')
    const load = async (from: number): Promise<{ time: number; posts: number }> => {
      const [start, before] = [performance.now(), log().length]
      const args = [cli, 'run', program, '--loader', JSON.stringify({ remote: `http://127.0.0.1:${from}` })]
      assert.equal((await promisify(execFile)(process.execPath, args, { timeout: 60_000 })).stdout, expected)
      return { time: performance.now() - start, posts: log().length - before }
    }
    const measure = async (label: string, from: number, target?: { atMost: number }): Promise<number> => {
      const runs = []
      for (let run = 0; run < (quick ? 1 : 5); run++) runs.push(await load(from))
      const time = median(runs.map((run) => run.time))
      printFigure(`${label}, whole process`, time, ' ms', target)
      printFigure(`${label}, HTTP requests, several at a time`, median(runs.map((run) => run.posts)), '')
      return time
    }

    const start = performance.now()
    assert.equal(outputOf([cli, 'run', program]), expected)
    printFigure('with no server, whole process', performance.now() - start, ' ms')
    printFigure('replicas just started, whole process', (await load(port)).time, ' ms')
    await measure('on loopback', port)
    await measure(`${addedMilliseconds} ms added to each round trip`, await listen(distant), { atMost: 2000 })

    const before = log().length
    let isDone = false
    const loading = load(port).finally(() => {
      isDone = true
    })
    while (!isDone && log().length < before + 10) await sleep(2)
    replicas[0]?.kill('SIGKILL')
    const { time } = await loading
    const hit = log().filter((line, index) => index >= before - 1 && line.includes('502')).length
    assert.ok(hit > 0, 'the replica was killed too late to matter')
    printFigure(`one replica killed meanwhile (HTTP requests that met it: ${hit}), no failed import`, time, ' ms')
  } finally {
    distant.close()
    const running = children.filter((child) => child.kill())
    await Promise.all(running.map((child) => once(child, 'exit')))
    rmSync(folder, { recursive: true, force: true })
  }
}

function configuration(port: number, urls: readonly string[]): string {
  const servers = urls.map((url) => `server ${new URL(url).host};`).join(' ')
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`)
  return `daemon off; master_process off; pid nginx.pid; events {}
    http {
      log_format statuses '$upstream_status'; access_log access.log statuses; ${paths.join(' ')}
      client_body_buffer_size 1m;
      upstream replicas { least_conn; ${servers} keepalive 32; }
      server {
        listen 127.0.0.1:${port};
        location / {
          proxy_pass http://replicas; proxy_http_version 1.1; proxy_ignore_client_abort on;
          proxy_set_header Connection ""; proxy_set_header Host $host;
        }
      }
    }`
}

async function listen(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return (server.address() as AddressInfo).port
}

async function freePort(): Promise<number> {
  const server = createServer()
  const port = await listen(server)
  await once(server.close(), 'close')
  return port
}

/** Holds all bytes for half the added time, each way. */
function delayingProxy(port: number): Server {
  const forward = (from: Socket, to: Socket): void => {
    from.on('data', (chunk) => setTimeout(() => to.write(chunk), addedMilliseconds / 2))
    from.on('close', () => setTimeout(() => to.end(), addedMilliseconds / 2))
    from.on('error', () => to.destroy())
  }
  return createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: '127.0.0.1', noDelay: true })
    forward(near, far)
    forward(far, near)
  })
}
