// What bundlers' runtime code expects of a page. Nothing is parsed, laid out or rendered.
import type { Core } from './parts.ts'

export function create({ ask, use }: Core): Record<string, unknown> {
  const { EventTarget, fire } = use('events')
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
      if (child.tagName === 'LINK') later(() => fire(child, 'load'))
      return child
    }
  }

  const document = Object.assign(new EventTarget(), {
    head: new Element('head'),
    createElement: (name: string) => new Element(name),
    getElementById: () => null,
    getElementsByTagName: () => [],
    querySelector: () => null,
    querySelectorAll: () => [],
  })

  /** React's server renderer and scheduler use one to queue tasks. Messages are not copied. */
  class MessageChannel {
    readonly port1 = portTo(() => this.port2)
    readonly port2 = portTo(() => this.port1)
  }

  function portTo(other: () => EventTarget): EventTarget {
    let isOpen = true
    return Object.assign(new EventTarget(), {
      postMessage: (data: unknown) => void (isOpen && later(() => fire(other(), 'message', { data }))),
      start() {},
      close() {
        isOpen = false
      },
    })
  }

  const events = new EventTarget()
  return {
    document,
    MessageChannel,
    get location() {
      return new (use('url').URL)(ask<string>('applicationRoot'))
    },
    addEventListener: events.addEventListener.bind(events),
    removeEventListener: events.removeEventListener.bind(events),
    dispatchEvent: events.dispatchEvent.bind(events),
  }
}
