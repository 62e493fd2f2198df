import { toPlans } from '../../config/entries.ts'
import { badArgument } from '../../protocol/errors.ts'
import type { LoaderEntry } from '../types.ts'

/** The entries in LOADLINE_LOADERS: names with commas between them, or a JSON array. */
export function environmentLoaders(text: string = process.env.LOADLINE_LOADERS ?? ''): LoaderEntry[] {
  if (!/^\s*[[{]/.test(text)) return text.split(',').flatMap((name) => name.trim() || [])
  const entries = parse(text)
  // Checked here, where an error can name the variable.
  for (const [index, entry] of entries.entries()) toPlans(entry, `LOADLINE_LOADERS[${index}]`)
  return entries
}

function parse(text: string): LoaderEntry[] {
  try {
    return [JSON.parse(text) as LoaderEntry | LoaderEntry[]].flat()
  } catch {
    // The parser's message quotes the text, which may hold a token.
    const message = 'LOADLINE_LOADERS starts like JSON but is not. Check its quotes, commas and brackets'
    throw badArgument(message)
  }
}
