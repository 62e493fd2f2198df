// Text as a terminal should get it.

/** Shows the characters that a terminal would obey, or that reorder a line, as escapes that JSON also reads. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

/** As `printable`, but line breaks and tabs stay, since a message may quote code. */
export const printableLines = (text: string): string => text.replaceAll('\r\n', '\n').replace(/[^\n\t]+/g, printable)

/** Rows in columns. The first is set to the left, and the `others` as asked. */
export function table(rows: string[][], others: 'left' | 'right' = 'right'): string {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0))
  const align = (cell: string, column: number): string =>
    column > 0 && others === 'right' ? cell.padStart(widthOf(column)) : cell.padEnd(widthOf(column))
  return rows.map((row) => row.map(align).join('  ').trimEnd()).join('\n')
}

let shownProgress = ''

/** Rewrites one line of standard error, if that is a terminal. Empty text clears the line. */
export function showProgress(text: string): void {
  if (!process.stderr.isTTY || text === shownProgress) return
  shownProgress = text
  // With the cursor at the start of the line, whatever is printed next takes its place.
  process.stderr.write(`\x1b[K${text}\r`)
}
