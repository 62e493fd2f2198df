import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { after, before, describe, test } from 'node:test'
import { chromium } from 'playwright-core'
import { loadline, project } from './support/project.js'

const executablePath = process.env.PATH.split(delimiter)
  .flatMap((folder) => [join(folder, 'chromium'), join(folder, 'chromium-browser')])
  .find((path) => existsSync(path))
const skip = !executablePath && 'chromium is not on PATH (on Debian: apt-get install chromium)'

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

describe('the trace page', { skip }, () => {
  let browser
  before(async () => {
    browser = await chromium.launch({ executablePath })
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
    await page.emulateMedia({ colorScheme: 'dark' })
    await waitUntil(false)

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
})
