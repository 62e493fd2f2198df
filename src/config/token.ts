import { badArgument } from '../protocol/errors.ts'

/** The secret that a server and its clients share. The error never shows it. */
export function checkToken(name: string, token: unknown): string | undefined {
  if (token === undefined || (typeof token === 'string' && /^[!-~]+$/.test(token))) return token
  throw badArgument(`${name} must be a string of visible ASCII characters`)
}

export const environmentToken = (): string | undefined =>
  checkToken('LOADLINE_TOKEN', process.env.LOADLINE_TOKEN || undefined)
