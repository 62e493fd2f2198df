import { describeRequest } from '../../../protocol/errors.ts'
import { limits } from '../../../protocol/limits.ts'
import type { ModuleRequest } from '../../../protocol/messages.ts'
import { refusal } from '../errors.ts'

export function tooMany(request: ModuleRequest, limit: string): Error {
  return refusal('ERR_LIMIT_EXCEEDED', `Cannot load ${describeRequest(request)}: ${limit}`, request)
}

/** The service remembers each distinct request, in memory that a guest's own limit does not cover. */
export class RequestBudget {
  readonly #byReferrer = new Map<string, Set<string>>()
  #requests = 0
  #characters = 0

  spend(request: ModuleRequest): void {
    const referrer = request.referrer ?? ''
    const { specifier, kind, attributes } = request
    const identity = kind || attributes ? JSON.stringify([specifier, kind, attributes]) : specifier
    const known = this.#byReferrer.get(referrer) ?? new Set()
    if (known.has(identity)) return
    const characters = this.#characters + referrer.length + identity.length
    if (this.#requests >= limits.guestRequests) {
      throw tooMany(request, `a guest may make ${limits.guestRequests} distinct requests`)
    }
    if (characters > limits.guestRequestCharacters) {
      throw tooMany(request, `a guest's distinct requests may have ${limits.guestRequestCharacters} characters in all`)
    }
    this.#requests++
    this.#characters = characters
    this.#byReferrer.set(referrer, known.add(identity))
  }
}
