import type { Call } from '../../protocol/call.ts'
import { describeRequest, LoaderError, quote } from '../../protocol/errors.ts'
import { types, wantsContent } from '../../protocol/messages.ts'
import type { Answer, Hop } from '../links/link.ts'

export function needsCompiling(call: Call, { type, source }: Answer): boolean {
  const isSource = type === types.typescript || type === types.tsx || type === types.jsx
  return isSource && source !== undefined && !call.isRelayed && !wantsContent(call.attributes)
}

/** Passes TypeScript and JSX that left the chain through `loadline:typescript`, which starts on first use. */
export class Compiler {
  readonly #start: () => Promise<Hop>
  #stage: Promise<Hop> | undefined

  constructor(start: () => Promise<Hop>) {
    this.#start = start
  }

  invalidate(keys: readonly string[], filesChanged: boolean): void {
    // Requests that come later wait on the same promise, and so come after this.
    void this.#stage?.then((stage) => stage.invalidate(keys, filesChanged))
  }

  async compile(call: Call, uncompiled: Answer): Promise<Answer> {
    this.#stage ??= this.#start()
    return (await this.#stage).resolve(call, { resolve: async () => uncompiled })
  }
}

/** Checks that what left the chain is a module of the kind that the importer asked for. */
export function checkFinished(call: Call, { key, type, source }: Answer): void {
  if (!source || call.isRelayed || wantsContent(call.attributes)) return
  // Node has its own answer to such a file: `require` runs it, and a program may have set `require.extensions`.
  if (type === types.unknown && !(call.platform === 'node' && call.kind === 'require')) {
    const advice = "Add a loader for it, or import it with { type: 'text' } or { type: 'bytes' }"
    const message = `No loader turned ${quote(key)} into a module (requested as ${describeRequest(call)}). ${advice}`
    throw new LoaderError(message, { code: 'ERR_UNKNOWN_FILE_EXTENSION' })
  }
  if (call.attributes.type === 'json' && type !== types.json) {
    const message = `${describeRequest(call)} was imported with { type: 'json' }, but ${quote(key)} is ${type}`
    throw new LoaderError(message, { code: 'ERR_IMPORT_ATTRIBUTE_TYPE_INCOMPATIBLE' })
  }
}
