import {
  arrayRule,
  BoundedMap,
  checkOptions,
  defineLoader,
  getOrInsert,
  isName,
  type LoaderRequest,
  type OptionRule,
  optional,
  quote,
} from '../../src/loader/index.ts'
import { failure } from '../errors.ts'
import { isHttp } from '../urls.ts'
import { compileList, type Subject, subjectOf } from './patterns.ts'

const rememberedBytes = 16 * 1024 * 1024

const isList = (value: unknown): boolean => Array.isArray(value) && value.every(isName)
const list = optional<string[]>(['an array of patterns', isList])
const importers: OptionRule<string | string[]> = ['a pattern or an array of them', (from) => isList([from].flat())]

/**
 * Refuses imports by the key that they resolve to, and grants exceptions to chosen importers.
 *
 *     { use: 'loadline:policy', options: { deny: ['node:fs'], rules: [{ from: './store.js', allow: ['node:fs'] }] } }
 */
export default defineLoader((given, _host, { base }) => {
  const options = checkOptions(given, { deny: list, allow: list, rules: optional(arrayRule) })
  const compile = (patterns: string | string[] = []) => compileList([patterns].flat(), base)
  const general = { deny: compile(options.deny), allow: compile(options.allow) }
  const rules = (options.rules ?? []).map((rule, index) => {
    const name = `rules[${index}]`
    const { from, deny, allow } = checkOptions(rule, { from: importers, deny: list, allow: list }, `options.${name}`)
    return { name, from: compile(from), deny: compile(deny), allow: compile(allow) }
  })
  const subjects = new BoundedMap<string, Subject>(rememberedBytes)
  function subject(key: string): Subject {
    const found = getOrInsert(subjects, key, subjectOf)
    subjects.weigh(key, 256 + 2 * key.length)
    return found
  }

  /** The rule that refuses the import, if one does. */
  function objection(referrer: string | null, wanted: Subject): string | undefined {
    // Any module can write a data: module, so it is under every rule's refusals and has no rule's grants.
    const isAnyones = referrer?.startsWith('data:') === true
    for (const { name, from, deny, allow } of rules) {
      if (referrer === null || !(isAnyones || from(subject(referrer)))) continue
      const pattern = deny(wanted)
      if (pattern) return `${name}.deny: ${pattern}`
      if (!isAnyones && allow(wanted)) return undefined
    }
    const pattern = general.deny(wanted)
    if (pattern) return `deny: ${pattern}`
    return options.allow && referrer !== null && !general.allow(wanted) ? 'allow: not listed' : undefined
  }

  function judge({ referrer }: LoaderRequest, key: string): void {
    const rule = objection(referrer, subject(key))
    if (!rule) return
    const message = `${referrer === null ? 'The host' : quote(referrer)} may not import ${quote(key)} (${rule})`
    throw Object.assign(failure('ERR_IMPORT_DENIED', message), { rule, key })
  }

  return {
    async resolve(request, parent) {
      const remote = remoteUrl(request)
      if (remote) judge(request, remote)
      const found = await parent.resolve(request)
      judge(request, found.key)
      return found
    },
    invalidate: () => subjects.clear(),
  }
})

/** The URL that the parent would have to fetch in order to learn the key. */
function remoteUrl({ referrer, specifier }: LoaderRequest): string | undefined {
  const base = (/^\.{0,2}[/\\]/.test(specifier) && referrer) || undefined
  const url = URL.parse(specifier, base)?.href ?? ''
  return isHttp(url) ? url : undefined
}
