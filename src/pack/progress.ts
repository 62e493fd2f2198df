/** Rewrites one line of standard error, if that is a terminal. Empty text clears the line. */
export function progressLine(): (text: string) => void {
  let shown = ''
  return (text) => {
    if (!process.stderr.isTTY || text === shown) return
    shown = text
    // With the cursor at the start of the line, whatever is printed next takes its place.
    process.stderr.write(`\x1b[K${text}\r`)
  }
}
