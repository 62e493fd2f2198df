import type { ModuleRequest } from '../../protocol/messages.ts'

/**
 * Node resolves a relative specifier anew for each module of a folder, which is most of its work on a large graph.
 * This shares the answer between them, until the event loop turns and files may have changed.
 */
export class SiblingAnswers {
  readonly #answers = new Map<string, object>()

  resolve(request: ModuleRequest, byNode: () => unknown): unknown {
    const { referrer, specifier, attributes } = request
    if (specifier[0] !== '.' || !referrer || attributes?.type || /[?#]/.test(referrer)) return byNode()
    const name = `${referrer.slice(0, referrer.lastIndexOf('/'))} ${specifier}`
    return this.#answers.get(name) ?? this.#keep(name, byNode())
  }

  #keep(name: string, result: unknown): unknown {
    if (result instanceof Promise) return result.then((answer) => this.#keep(name, answer))
    if (this.#answers.size === 0) setImmediate(() => this.#answers.clear()).unref()
    const { url, format } = result as { url: string; format: unknown }
    this.#answers.set(name, { url, format, shortCircuit: true })
    return result
  }
}
