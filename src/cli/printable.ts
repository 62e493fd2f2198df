/** Shows the characters that a terminal would obey, or that reorder a line, as escapes that JSON also reads. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

/** As `printable`, but line breaks and tabs stay, since a message may quote code. */
export const printableLines = (text: string): string => text.replaceAll('\r\n', '\n').replace(/[^\n\t]+/g, printable)
