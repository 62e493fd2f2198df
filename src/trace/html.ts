import pageModule from 'guest:./page/main.ts'
import { createHash } from 'node:crypto'
import { pack, type Trace } from './model.ts'
import body from './page/body.html'
import style from './page/style.css'

/** Browsers read a CR LF as LF before they check the hash. */
const allow = (text: string): string =>
  `'sha256-${createHash('sha256').update(text.replaceAll('\r\n', '\n')).digest('base64')}'`

/** The program's text is only ever in the JSON, which has no `<` and so cannot end its element or open a comment. */
export function toHtml(trace: Trace): string {
  const script = `${pageModule}({})`
  const policy = `default-src 'none'; script-src ${allow(script)}; style-src ${allow(style)}; base-uri 'none'; form-action 'none'`
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>loadline trace</title>
<style>${style}</style>
</head>
<body>
${body}
<script id="trace" type="application/json">${JSON.stringify(pack(trace)).replaceAll('<', '\\u003c')}</script>
<script>${script}</script>
</body>
</html>
`
}
