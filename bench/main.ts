// npm run bench -- [suite...] [--quick]. Every file in suites/ is a suite.
import { readdirSync } from 'node:fs'
import { availableParallelism, cpus } from 'node:os'
import { basename } from 'node:path'
import { Argument, program } from 'commander'
import { drawChart } from './harness/chart.ts'
import type { Settings, Suite } from './harness/suite.ts'

const folder = new URL('suites/', import.meta.url)
const names = readdirSync(folder).map((file) => basename(file, '.js'))
/** `libraries` downloads packages. */
const usual = names.filter((name) => name !== 'libraries')

program
  .name('npm run bench --')
  .addArgument(new Argument('[suites...]', 'default: all but libraries').choices(names))
  .option('--quick', 'take too few samples to trust, to see that everything works', false)
  .parse()
const settings = program.opts<Settings>()

// It makes every Node process read certificates at start, which hides the differences between contenders.
delete process.env.NODE_EXTRA_CA_CERTS

console.log(
  `Node ${process.version}, ${process.platform} ${process.arch}, ${availableParallelism()} × ${cpus()[0]?.model}`,
)
if (settings.quick) console.log('Quick mode: these figures are not reliable.')
for (const name of program.args.length > 0 ? program.args : usual) {
  const { default: suite } = (await import(new URL(`${name}.js`, folder).href)) as { default: Suite }
  await suite(settings)
}
const drawn = settings.quick ? undefined : drawChart()
if (drawn) console.log(`\nDrew ${drawn}`)
