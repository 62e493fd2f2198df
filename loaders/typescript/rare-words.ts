// Spares most files a syntax tree. Each pattern matches every way to write its syntax, and strings and comments as well.

const letter = String.raw`[\w$\\\u0080-\uffff]`
const shortComment = String.raw`/\*[^*]{0,80}\*/`

/** The next token. One short comment is passed over, and any other may hide the token. */
const then = (token: string): string =>
  String.raw`\s*(?:${token}|${shortComment}\s*(?:${token}|/)|(?!${shortComment})/)`

const name = `${letter}+(?!${letter})`
const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join('|'))

/** A keyword cannot have escapes. */
const statement = anyOf(
  String.raw`\benum\b${then(name + then('\\{'))}`,
  String.raw`\bexport\b${then('=')}`,
  String.raw`\bimport\b${then(name + then('='))}`,
  String.raw`\b(?:im|ex)port\b${then(`\\{${then(`\\}${then('from')}`)}`)}`,
)

const modifier = 'static|public|private|protected|override|abstract|declare|readonly'
const partOfClass = anyOf(
  // No decorator follows a quote, or is followed by a dash or by the end of a comment.
  String.raw`@(?<!['"\x60]@)${then(String.raw`\(|${name}(?!-| ?\*/[^*/])`)}`,
  String.raw`accessor\b(?<=(?:[\n\r\u2028\u2029{};/]|${modifier})\s*accessor)`,
)

/** Enums, `export =`, `import x =`, an empty list of names from a module, decorators and `accessor`. */
export const mayHaveRareSyntax = (text: string): boolean =>
  statement.test(text) || (text.includes('class') && partOfClass.test(text))
