// Real plugins, on Node and in the sandbox, beside the tools that they were written for.
import assert from 'node:assert/strict'
import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { printed } from './support/node-host.js'
import { loadline, node, project, repository } from './support/project.js'

const line = (name) => `/${name}:\\d+/.exec(new Error().stack)[0]`
const files = {
  'plugins.js': `
    import mdx from '@mdx-js/rollup'
    import alias from '@rollup/plugin-alias'
    import json from '@rollup/plugin-json'
    import replace from '@rollup/plugin-replace'
    import yaml from '@rollup/plugin-yaml'
    import { svelte } from '@sveltejs/vite-plugin-svelte'
    import vue from '@vitejs/plugin-vue'
    import { createUnplugin } from 'unplugin'
    const own = createUnplugin(() => ({
      name: 'own',
      resolveId: (id) => (id === 'virtual:own' ? '\\0own' : null),
      loadInclude: (id) => id === '\\0own',
      load: () => 'export default "unplugin"',
    }))
    export default () => [
      alias({ entries: { '@': import.meta.dirname + '/src' } }),
      replace({ preventAssignment: true, __LINES__: '\\n\\n"replaced"' }),
      [yaml(), json(), mdx(), own.rollup()],
      svelte({ configFile: false }),
      vue(),
    ]`,
  'src/a.yaml': 'list: [1, two]',
  'src/a.json': '{ "named": 3 }',
  'src/a.mdx': `export const where = () =>\n  ${line('a.mdx')}\n\n# Hi {1 + 1}`,
  'src/a.ts': `interface Gone {\n}\nexport const text: string = __LINES__\nexport const where = ${line('a.ts')}`,
  'src/A.svelte': `<style>:global(b) { color: red }</style>\n\n<script lang="ts">\n  let { name }: { name: string } = $props()
    const where = ${line('A.svelte')}\n</script>\n<p>{name} {where}</p>`,
  'src/A.vue': `<template><p>{{ name }} {{ where }}</p></template>\n<style>b { color: red }</style>
    <script setup lang="ts">\ndefineProps<{ name: string }>()\nconst where = ${line('A.vue')}\n</script>`,
  'src/B.vue': '<script src="./b.js"></script><template src="./b.html"></template>',
  'src/b.js':
    "import word from '@/word'\nimport index from '@/folder'\nexport default { data: () => ({ word, index }) }",
  'src/b.html': '<b>{{ word }} {{ index }}</b>',
  'src/word.js': "export default 'word'",
  'src/folder/index.js': "export default 'index'",
  'required.cjs': "module.exports = require('@/a.yaml').list[1] + require('@/a.json').named",
  'main.js': `
    import data from '@/a.yaml'
    import whole from './src/a.json' with { type: 'json' }
    import Page, { where } from '@/a.mdx'
    import * as typed from '@/a.ts'
    import own from 'virtual:own'
    import Svelte from '@/A.svelte'
    import Vue from '@/A.vue'
    import Split from '@/B.vue'
    import { render } from 'svelte/server'
    import { createSSRApp } from 'vue'
    import { renderToString } from 'vue/server-renderer'
    console.log(data.list.join(), whole.named, Page({}).props.children.join(''), where())
    console.log(typed.text, typed.where, own)
    console.log(render(Svelte, { props: { name: 'svelte' } }).body)
    console.log(await renderToString(createSSRApp(Vue, { name: 'vue' })), await renderToString(createSSRApp(Split)))`,
  'json.js': "import * as json from '@/a.json'\nconsole.log(json.named, JSON.stringify(json.default))",
  'all.js':
    "for (const name of ['main', 'json']) await import(`./${name}.js`)\nconsole.log((await import('./required.cjs')).default)",
  'peers.js': `
    import { rollup } from 'rollup'
    import { createServer } from 'vite'
    import plugins from './plugins.js'
    const named = (test) => plugins().flat().filter(({ name }) => test(name))
    const server = await createServer({
      configFile: false,
      mode: 'production',
      logLevel: 'error',
      cacheDir: '.vite',
      plugins: named((name) => name !== 'json'),
      server: { middlewareMode: true, watch: null, ws: false, hmr: false },
    })
    await server.environments.ssr.runner.import('/main.js')
    await server.close()
    const bundle = await rollup({ input: 'json.js', plugins: named((name) => name === 'json' || name === 'alias') })
    await bundle.write({ file: 'bundle.js' })
    await import('./bundle.js')`,
}

function pluginProject() {
  const app = project(files)
  symlinkSync(join(repository, 'node_modules'), app.path('node_modules'), 'junction')
  return app
}

let byPeers
/** Vite reads JSON itself, and fails with the plugin for that, so Rollup has that part. */
function underViteAndRollup() {
  byPeers ??= printed(node(['peers.js'], { cwd: pluginProject().root, env: { NODE_ENV: 'production' } }))
  return byPeers
}

for (const engine of ['node', 'quickjs-wasi']) {
  test(`${engine}: plugins from npm give what they give under Vite and Rollup, with mapped stacks`, async () => {
    const args = ['run', 'all.js', '--engine', engine, '--loader', './plugins.js']
    const [ours, theirs] = await Promise.all([
      printed(loadline(args, { cwd: pluginProject().root })),
      underViteAndRollup(),
    ])
    // Neither of them has `require`.
    assert.equal(ours, `${theirs}\ntwo3`)
    assert.deepEqual(ours.match(/\w+\.\w+:\d+/g), ['a.mdx:2', 'a.ts:4', 'A.svelte:5', 'A.vue:5'])
  })
}
