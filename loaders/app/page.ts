import type { DefaultTreeAdapterMap } from 'parse5'

type Element = DefaultTreeAdapterMap['element']

/** A `<script type="module">`: its URL as written, or its code at the line and column that it has in the page. */
type Script = { src: string } | { code: string }

export interface Page {
  /** The `href` of `<base>`. */
  base: string | undefined
  scripts: Script[]
  /** The JSON of each `<script type="importmap">`. */
  importMaps: string[]
  /** The `src`, or else the line, of each classic script that a browser would run. */
  classicScripts: string[]
}

const classicType = /^((text|application)\/(x-)?(java|ecma)script(1\.[0-5])?|text\/(j|live)script|)$/

/** Decodes a page as a browser does, but takes it for UTF-8 if nothing says what it is. */
export function decodePage(bytes: Uint8Array, charset: string | undefined): string {
  const { decodeBuffer } = require('encoding-sniffer') as typeof import('encoding-sniffer')
  return decodeBuffer(bytes as Buffer, { transportLayerEncodingLabel: charset, defaultEncoding: 'utf-8' })
}

/** Reads an index.html as a browser does, so that scripts in comments, templates and `<noscript>` do not count. */
export function readPage(html: string): Page {
  const { parse } = require('parse5') as typeof import('parse5')
  const page: Page = { base: undefined, scripts: [], importMaps: [], classicScripts: [] }
  const waiting = parse(html, { sourceCodeLocationInfo: true }).childNodes.reverse()
  for (let node = waiting.pop(); node; node = waiting.pop()) {
    if (!('tagName' in node)) continue
    if (node.tagName === 'base') page.base ??= attribute(node, 'href')
    const scriptType = node.tagName === 'script' && (attribute(node, 'type')?.toLowerCase() ?? '')
    if (scriptType !== false && classicType.test(scriptType) && attribute(node, 'nomodule') === undefined) {
      const name = attribute(node, 'src') ?? (codeOf(node).trim() && `line ${node.sourceCodeLocation?.startLine}`)
      if (name) page.classicScripts.push(name)
    }
    if (scriptType === 'importmap' && node.childNodes.length > 0) page.importMaps.push(codeOf(node))
    if (scriptType === 'module') {
      const src = attribute(node, 'src')
      if (src !== '') page.scripts.push(src ? { src } : { code: codeOf(node) })
    } else for (const child of node.childNodes.reverse()) waiting.push(child)
  }
  return page
}

const attribute = (element: Element, wanted: string): string | undefined =>
  element.attrs.find(({ name }) => name === wanted)?.value.trim()

function codeOf({ childNodes: [text] }: Element): string {
  if (!text || !('value' in text)) return ''
  const { startLine = 1, startCol = 1 } = text.sourceCodeLocation ?? {}
  return '\n'.repeat(startLine - 1) + ' '.repeat(startCol - 1) + text.value
}
