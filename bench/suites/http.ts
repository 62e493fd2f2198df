// lodash-es from a server on loopback that waits 20 ms before each response.
import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { promisify } from 'node:util'
import { cli, repository } from '../harness/paths.ts'
import { printRatio, printTimes } from '../harness/report.ts'
import { interleave } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

export default async function http({ quick }: Settings): Promise<void> {
  const server = createServer(({ url = '' }, response) => {
    const body = readFileSync(join(repository, 'node_modules/lodash-es', basename(url)))
    const headers = { 'content-type': 'text/javascript', 'cache-control': 'max-age=3600' }
    setTimeout(() => response.writeHead(200, headers).end(body), 20)
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const scratch = mkdtempSync(join(tmpdir(), 'loadline-bench-'))
  try {
    await measure(`127.0.0.1:${(server.address() as AddressInfo).port}`, scratch, quick)
  } finally {
    server.close()
    rmSync(scratch, { recursive: true, force: true })
  }
}

async function measure(host: string, scratch: string, quick: boolean): Promise<void> {
  const program = join(scratch, 'main.mjs')
  const module = quick ? 'chunk' : 'lodash'
  writeFileSync(program, `import _ from 'http://${host}/${module}.js'\nconsole.log(typeof _)`)
  const loader = JSON.stringify({ use: 'loadline:http', options: { allow: [host] } })
  const options = { env: { ...process.env, XDG_CACHE_HOME: scratch }, timeout: 120_000 }
  // The server is on this thread, so the harness's blocking calls will not do.
  const run =
    (...flags: string[]) =>
    async () => {
      const start = performance.now()
      const { stdout } = await promisify(execFile)(
        process.execPath,
        [cli, 'run', program, '--loader', loader, ...flags],
        options,
      )
      assert.equal(stdout, 'function\n')
      return [performance.now() - start]
    }
  const times = await interleave(
    { prefetch: run('--no-cache'), 'no prefetch': run('--no-cache', '--no-prefetch'), cached: run() },
    quick ? 1 : 3,
  )
  printTimes('lodash-es over HTTP with 20 ms for each response, as a whole process', times, 'ms')
  printRatio(times, 'no prefetch', 'prefetch', { atLeast: 10 })
}
