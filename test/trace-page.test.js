import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { after, before, describe, test } from 'node:test'
import { chromium, firefox } from 'playwright-core'
import { loadline, project } from './support/project.js'

const onPath = (...names) =>
  process.env.PATH.split(delimiter)
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .find((path) => existsSync(path))

/**
 * The channel has Playwright drive an ordinary Firefox, through WebDriver BiDi. Playwright is held at 1.61, since 1.66
 * sends a command that Firefox 153 lacks.
 */
const browsers = [
  ['chromium', chromium, { executablePath: onPath('chromium', 'chromium-browser') }],
  ['firefox-esr', firefox, { executablePath: onPath('firefox-esr'), channel: 'moz-firefox' }],
]

/** A loader that computes for a time before its parent, and for another in each body. */
const busy = (inHook, inBody = 0) => `
  const compute = (ms) => { for (const end = performance.now() + ms; performance.now() < end; ); }
  export default () => ({ async resolve(request, parent) {
    compute(${inHook})
    const found = await parent.resolve(request)
    return ${inBody} ? { ...found, body: async () => (compute(${inBody}), found.body.text()) } : found
  } })`

const leaves = Array.from({ length: 200 }, (_, index) => `module-number-${index}.js`)
const threeLoaders = [
  {
    'main.js': leaves.map((name) => `import './${name}'`).join('\n'),
    ...Object.fromEntries(leaves.map((name) => [name, ''])),
    'idle.js': `await new Promise((resolve) => setTimeout(resolve, 1500))\n${busy(0)}`,
    'computes.js': busy(5),
    'transforms.js': busy(0, 1),
  },
  ['idle', 'computes', 'transforms'].map((name) => `--loader=./${name}.js`),
]

const graph = {
  'main.js': "import './a.js'; import './b.js'",
  'a.js': "import './shared.js'",
  'b.js': "import './shared.js'",
  'shared.js': 'export {}',
  'stamp.js': `export default () => ({ async resolve(request, parent) {
    const found = await parent.resolve(request)
    return { ...found, body: async () => (await found.body.text()) + '// stamped' }
  } })`,
}

for (const [name, type, options] of browsers) {
  const skip = !options.executablePath && `${name} is not on PATH (on Debian: apt-get install ${name})`
  describe(`the trace page in ${name}`, { skip }, () => suite(type, options))
}

function suite(type, options) {
  let browser
  before(async () => {
    browser = await type.launch(options)
  })
  after(() => browser?.close())

  /** Opens the page of the last of `runs`. The test fails if the page logs an error or requests anything. */
  async function open(t, files, args, runs = 1) {
    const { root, url } = project(files)
    for (let run = 0; run < runs; run++)
      await loadline(['trace', 'main.js', '--out', 'out.html', ...args], { cwd: root })
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 } })
    const problems = []
    page.on('pageerror', (error) => problems.push(error.message))
    page.on('console', (message) => problems.push(message.text()))
    page.on('request', (request) => request.url() === url('out.html') || problems.push(request.url()))
    t.after(async () => {
      await page.close()
      assert.deepEqual(problems, [])
    })
    await page.goto(url('out.html'))
    return page
  }

  const selected = (page) => page.textContent('#detail h2')
  const picture = (page) =>
    page.evaluate(async () => {
      for (const _ of [1, 2]) await new Promise(requestAnimationFrame)
      return document.querySelector('canvas').toDataURL()
    })

  test('shows the summary, and by keyboard who imported a module and what each loader did', async (t) => {
    const page = await open(t, graph, ['--loader', '{"use":"./stamp.js","cache":true}'], 2)
    assert.match(await page.textContent('#figures'), /Modules4.*Cache hits100%4 of 4/)
    assert.match(await page.textContent('#loaders'), /stamp\.js/)
    await page.keyboard.type('/SHAR')
    assert.equal(await page.textContent('#matches'), '1 of 4')
    await page.keyboard.press('ArrowDown')
    assert.equal(await selected(page), 'shared.js')
    assert.deepEqual((await page.locator('.importers button').allTextContents()).sort(), ['a.js', 'b.js'])
    assert.match(await page.textContent('.steps'), /stamp\.js.*gave its own body.*loadline:default.*cache hit/)
    await page.getByRole('button', { name: 'a.js' }).press('Enter')
    assert.equal(await selected(page), 'a.js')
  })

  test('the waterfall zooms, follows the colour scheme, and selects what is clicked', async (t) => {
    const page = await open(t, graph, [])
    const whole = await picture(page)
    const waitUntil = (isWhole) =>
      page.waitForFunction(
        ([whole, isWhole]) => (document.querySelector('canvas').toDataURL() === whole) === isWhole,
        [whole, isWhole],
      )
    await page.press('canvas', '+')
    await waitUntil(false)
    await page.click('#zoom-all')
    await waitUntil(true)
    // Firefox cannot be told to change it.
    if (type === chromium) {
      await page.emulateMedia({ colorScheme: 'dark' })
      await waitUntil(false)
    }

    await page.getByRole('option', { name: 'main.js' }).click()
    await page.getByRole('button', { name: 'Zoom to' }).click()
    await page.getByRole('option', { name: 'shared.js' }).click()
    // The engine's first row, through which the request for the entry runs.
    const { x, y, width } = await page.locator('canvas').boundingBox()
    for (let at = 1; at < width && !(await page.isVisible('#tooltip')); at += 5) await page.mouse.move(x + at, y + 50)
    assert.match(await page.textContent('#tooltip'), /^main\.jsengine: request/)
    await page.mouse.down()
    await page.mouse.up()
    assert.equal(await selected(page), 'main.js')
  })

  test('specifiers, keys and messages stay text', async (t) => {
    const odd = '<!--<script></script><b id="markup">\u2028$&'
    const files = {
      'main.js': `await import(${JSON.stringify(`odd:${odd}`)}); await import('refused')`,
      'odd.js': `export default () => ({ resolve(request, parent) {
        if (request.specifier === 'refused') throw new Error(${JSON.stringify(odd)})
        if (!request.specifier.startsWith('odd:')) return parent.resolve(request)
        return { key: request.specifier, type: 'text/javascript', body: '' }
      } })`,
    }
    const page = await open(t, files, ['--loader', './odd.js'])
    assert.equal(await selected(page), 'refused')
    assert.ok((await page.textContent('#detail p.failed')).includes(odd))
    await page.fill('#search', 'markup')
    await page.keyboard.press('Enter')
    assert.equal(await selected(page), `odd:${odd}`)
    assert.equal(await page.textContent('.importers code'), `odd:${odd}`)
    assert.equal(await page.locator('#markup').count(), 0)
    assert.match(await page.getAttribute('meta[http-equiv]', 'content'), /^default-src 'none'; script-src 'sha256-/)
  })

  test('calls that overlap are not added up to more than has passed', async (t) => {
    const files = {
      'main.js': Array.from({ length: 30 }, (_, index) => `import 'late:${index}'`).join('\n'),
      'late.js': `export default () => ({ async resolve(request, parent) {
        if (!request.specifier.startsWith('late:')) return parent.resolve(request)
        await new Promise((resolve) => setTimeout(resolve, 300))
        return { key: request.specifier, type: 'text/javascript', body: '' }
      } })`,
    }
    const page = await open(t, files, ['--loader', './late.js'])
    const read = async (selector) => {
      const [amount, unit] = (await page.textContent(selector)).split(' ')
      return amount * { s: 1000, ms: 1 }[unit]
    }
    assert.ok((await read('#loaders tr:has-text("late.js") td:last-child')) <= (await read('#figures .value')))
  })

  test('10,000 modules make a page of few elements', async (t) => {
    const files = {
      'main.js': Array.from({ length: 9998 }, (_, index) => `import 'made:${index}'`).join('\n'),
      'maker.js': `export default () => ({ resolve: (request, parent) => request.specifier.startsWith('made:')
        ? { key: request.specifier, type: 'text/javascript', body: request.specifier === 'made:leaf' ? '' : 'import "made:leaf"' }
        : parent.resolve(request) })`,
    }
    const page = await open(t, files, ['--loader', './maker.js'])
    assert.equal(await page.textContent('#matches'), '10,000')
    await page.getByRole('button', { name: 'Key', exact: true }).click()
    await page.press('#list', 'End')
    await page.press('#list', 'ArrowUp')
    assert.equal(await selected(page), 'made:leaf')
    assert.match(await page.textContent('[aria-selected=true]'), /^made:leaf/)
    assert.match(await page.textContent('#detail'), /Imported by 9,998 modules/)
    await page.getByRole('button', { name: 'Show more' }).first().click()
    assert.equal(await page.locator('.importers li').count(), 53)
    assert.ok((await page.locator('.steps li').count()) < 5)
    assert.ok((await page.locator('*').count()) < 2000)
  })

  const cells = (page, selector) =>
    page.$$eval(selector, (rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent)))
  const listed = async (page) => (await cells(page, '[role=option]')).map(([key]) => key)

  test('with three loaders', async (t) => {
    const page = await open(t, ...threeLoaders)

    await t.test('the one that computes leads, and a slow start does not count', async () => {
      const rows = await cells(page, '#loader-rows tr')
      assert.deepEqual([rows[0][0], rows[1][0]], ['computes.js', 'transforms.js'])
      assert.match(rows[0].at(-1), /^\d+\.\d\d s$/)
      assert.match(rows.find(([name]) => name === 'idle.js')[3], /^\d+\.\d\d s$/)
    })

    await t.test('work stands out from waiting', async () => {
      await picture(page)
      // In each band, the pixels of a strong colour. Text and lines are grey.
      const [, idle, computes] = await page.$eval('canvas', (canvas) => {
        const { data, width, height } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height)
        const bands = []
        for (let y = 0; y < height; y++) {
          const row = Array.from({ length: width }, (_, x) =>
            data.subarray(4 * (y * width + x), 4 * (y * width + x + 1)),
          )
          if (row.every((pixel) => pixel[3] === 255 && pixel[0] === row[0][0])) bands.push(0)
          else
            bands[bands.length - 1] += row.filter(
              ([r, g, b, a]) => a > 160 && Math.max(r, g, b) - Math.min(r, g, b) > 60,
            ).length
        }
        return bands
      })
      assert.ok(computes > 5 * idle, `${computes} against ${idle}`)
    })

    await t.test('0 undoes a zoom with the wheel', async () => {
      const whole = await picture(page)
      await page.hover('canvas')
      await page.mouse.wheel(0, -300)
      await page.waitForFunction((whole) => document.querySelector('canvas').toDataURL() !== whole, whole)
      await page.keyboard.press('0')
      assert.equal(await picture(page), whole)
    })

    for (const [width, height] of [
      [1280, 800],
      [1366, 650],
      [390, 844],
    ]) {
      await t.test(`every band, list and name can be read at ${width}×${height}`, async () => {
        await page.setViewportSize({ width, height })
        await picture(page)
        const cutOff = await page.$$eval('html, section, div:has(> canvas), td, .key, .key > *', (all) =>
          all
            .filter(
              (box) =>
                box.scrollWidth > box.clientWidth + 1 ||
                (box.tagName !== 'HTML' && box.scrollHeight > box.clientHeight + 1),
            )
            .map((box) => box.outerHTML.slice(0, 80)),
        )
        assert.deepEqual(cutOff, [])
        assert.ok((await page.locator('#list').boundingBox()).height > 8 * 26)
      })
    }
  })

  test('two uses of one loader have two rows', async (t) => {
    const page = await open(t, graph, ['--loader', '{"group":["./stamp.js","./stamp.js"]}'])
    assert.deepEqual((await cells(page, '#loader-rows tr')).map(([name, , calls]) => `${name} ${calls}`).sort(), [
      'loadline:default 5',
      'stamp.js (loaders[0].group[0]) 5',
      'stamp.js (loaders[0].group[1]) 5',
    ])
  })

  for (const [name, files, reason, module] of [
    ['a builtin', { 'main.js': "import 'node:fs'" }, /no Node builtin/, 'node:fs'],
    ['a missing export', { 'main.js': "import { no } from './a.js'", 'a.js': '' }, /export 'no'/, 'a.js'],
    ['a syntax error', { 'main.js': "import './a.js'", 'a.js': 'let = = 1' }, /SyntaxError.*a\.js:1/s, 'a.js'],
    ['bad JSON', { 'main.js': "import './a.json' with { type: 'json' }", 'a.json': '{,' }, /parse.*a\.json/, 'a.json'],
    ['a throw', { 'main.js': "throw new Error('one\\ntwo')" }, /one\ntwo/, 'main.js'],
  ]) {
    test(`shows the failure, its reason and the exit status: ${name}`, async (t) => {
      const page = await open(t, files, [])
      assert.equal(await page.innerText('#status'), 'The program failed with exit status 1')
      assert.ok(await page.isVisible('#failure'))
      assert.match(await page.innerText('#failure'), reason)
      assert.equal(await selected(page), module)
      assert.match(await page.innerText('#detail p.failed'), reason)
    })
  }

  for (const engine of ['quickjs', 'node']) {
    test(`${engine}: two folders that miss ./config.js are two failures, the fatal one first`, async (t) => {
      const files = {
        'main.js': "await import('./a/index.js'); await import('./b/index.js')",
        'a/index.js': "await import('./config.js').catch(() => {})",
        'b/index.js': "import './config.js'",
      }
      const page = await open(t, files, ['--engine', engine])
      assert.match(await page.textContent('#figures'), /2 failed/)
      assert.deepEqual((await listed(page)).slice(0, 2), ['./config.js from b/index.js', './config.js from a/index.js'])
      assert.equal(await page.innerText('.row.failed .key :last-child'), 'config.js from b/index.js')
    })
  }

  test('a search finds a specifier as written, a file and an accent, the exact match first', async (t) => {
    const others = ['lib/flatMap.js', 'other/Map.js', 'lib/map.json.js', 'cafe\u0301s.js', 'lib/sorting.js']
    const files = {
      'package.json': { type: 'module', imports: { '#sort': './lib/order.js' } },
      'main.js': [...others.map((name) => `./${name}`), './lib/map.js', '#sort', 'odd:caf%C3%A9']
        .map((name) => `import '${name}'`)
        .join('\n'),
      ...Object.fromEntries([...others, 'lib/map.js', 'lib/order.js'].map((name) => [name, ''])),
      'odd.js': `export default () => ({ resolve: (request, parent) => request.specifier.startsWith('odd:')
        ? { key: 'odd://host/caf%C3%A9', type: 'text/javascript', body: '' } : parent.resolve(request) })`,
    }
    const page = await open(t, files, ['--loader', './odd.js'])
    assert.ok(await page.isHidden('#ending'))
    for (const [query, first, count] of [
      ['./lib/map.js', 'lib/map.js', 2],
      ['#sort', 'lib/order.js', 1],
      ['map.js', 'lib/map.js', 4],
      ['Map.js', 'other/Map.js', 4],
      ['café', 'odd://host/café', 2],
    ]) {
      await page.fill('#search', query)
      const found = await listed(page)
      assert.deepEqual([found[0], found.length], [first, count], query)
    }
  })
}
