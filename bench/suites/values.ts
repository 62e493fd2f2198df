// What it costs to copy objects into a guest and out again, against passing their JSON text.
import { run } from 'loadline/quickjs'
import { printRatio, printTimes } from '../harness/report.ts'
import { datedRows, rows } from '../harness/rows.ts'
import { interleave } from '../harness/sampling.ts'
import type { Settings } from '../harness/suite.ts'

const main = `import { getText, putText, getRows, putRows, time } from 'host:api'
time()
if (process.argv[2] === 'text') putText(JSON.stringify(JSON.parse(getText())))
else putRows(getRows())
time()`

export default async function values({ quick }: Settings): Promise<void> {
  for (const engine of ['quickjs', 'quickjs-wasi'] as const) {
    const inAndOut = (route: string, data: object[]) => async () => {
      const times: number[] = []
      const api = {
        getText: () => JSON.stringify(data),
        putText: (text: string) => void JSON.parse(text),
        getRows: () => data,
        putRows() {},
        time: () => void times.push(performance.now()),
      }
      await run('main', { engine, args: [route], modules: { main, 'host:api': api } })
      return [Number(times[1]) - Number(times[0])]
    }
    const results = await interleave(
      {
        objects: inAndOut('rows', rows),
        'JSON text': inAndOut('text', rows),
        'objects with a Date each': inAndOut('rows', datedRows),
      },
      quick ? 1 : 9,
    )
    printTimes(`20,000 rows into a guest and out again, on ${engine}`, results, 'ms')
    printRatio(results, 'objects', 'JSON text', { atMost: 1.3 })
  }
}
