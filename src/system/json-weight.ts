const [quote, backslash, comma, colon, bracket, brace, letterN] = Array.from('"\\,:[{n', (mark) => mark.charCodeAt(0))

/** The most that `jsonWeight` gives for each character. */
export const heaviestCharacter = 66

/** Roughly the bytes of memory that a JSON text and its value take together, found without making the value. */
export function jsonWeight(json: string): number {
  let weight = 2 * json.length
  let isInString = false
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at)
    if (code === quote) isInString = !isInString
    // Text is often split into lines.
    else if (code === backslash) weight += json.charCodeAt(++at) === letterN ? 16 : 0
    else if (isInString) continue
    else if (code === bracket || code === brace) weight += 64
    else if (code === comma || code === colon) weight += 16
  }
  return weight
}
