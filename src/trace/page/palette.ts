import type { Span } from '../model.ts'

/** As many as style.css defines. */
const loaderColours = 6

/** Chooses among the style sheet's custom properties. */
export class Palette {
  readonly #loaders: Map<string, string>

  constructor(loaders: readonly string[]) {
    this.#loaders = new Map(loaders.map((name, index) => [name, `--loader-${index % loaderColours}`]))
  }

  ofLoader(name: string): string {
    return this.#loaders.get(name) as string
  }

  ofSpan(span: Span): string {
    if (span.error) return '--failed'
    if (span.event !== 'request') return this.ofLoader(span.loader)
    return span.outcome === 'blocked' ? '--blocked' : '--ready'
  }
}
