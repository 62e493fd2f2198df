/** Nothing, for source that the lexer rejects: the engine has the better message for that. */
export function lex(source: string): ReturnType<typeof import('es-module-lexer').parse> {
  const { parse } = require('es-module-lexer') as typeof import('es-module-lexer')
  try {
    return parse(source)
  } catch {
    return [[], [], false, false]
  }
}
