// What bundlers' runtime code expects of a page. Nothing is parsed, laid out or rendered.
import type { Core } from '../parts.ts'

export function create({ ask, use }: Core): Record<string, unknown> {
  const { Event, EventTarget, defineHandler, fire } = use('events')
  const later = (task: () => void) => use('timers').setImmediate(task)

  class Element extends EventTarget {
    readonly tagName: string
    readonly style = {}
    /** Vite's polyfill would otherwise fetch every chunk that is about to be imported. */
    readonly relList = { supports: (relation: string) => relation === 'modulepreload' }

    constructor(name: string) {
      super()
      this.tagName = `${name}`.toUpperCase()
    }

    setAttribute(): void {}

    /** A lazy import waits for its style sheets. They are not read. */
    appendChild(child: Element): Element {
      if (child.tagName === 'LINK') later(() => fire(child, new Event('load')))
      return child
    }
  }

  defineHandler(Element, 'load')

  const document = Object.assign(new EventTarget(), {
    head: new Element('head'),
    createElement: (name: string) => new Element(name),
    getElementById: () => null,
    getElementsByTagName: () => [],
    querySelector: () => null,
    querySelectorAll: () => [],
  })

  const events = new EventTarget()
  return {
    document,
    get location() {
      return new (use('url').URL)(ask<string>('applicationRoot'))
    },
    addEventListener: events.addEventListener.bind(events),
    removeEventListener: events.removeEventListener.bind(events),
    dispatchEvent: events.dispatchEvent.bind(events),
  }
}
