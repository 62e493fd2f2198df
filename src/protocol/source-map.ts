/** One step back from a body towards its original: a source map as JSON, or the URL that a comment gives for one. */
export type MapLayer = { json: string } | { url: string }

const comment = /^[ \t]*\/[/*][#@] sourceMappingURL=([^\s*]+)[ \t]*(?:\*\/)?\s*$/m
const marker = 'sourceMappingURL='

/** The URL in the last `sourceMappingURL` comment. */
export function sourceMapUrl(source: string): string | undefined {
  const at = source.lastIndexOf(marker)
  // A minifier may put the comment on the last line of code.
  return at < 4 ? undefined : comment.exec(source.slice(at - 4))?.[1]
}
