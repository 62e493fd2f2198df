// What the page's panels are made of.

export const byId = <Found extends HTMLElement = HTMLElement>(id: string): Found => document.getElementById(id) as Found

/** Strings become text nodes, so nothing from the trace is ever parsed as HTML. */
export function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement(tag)
  if (className) made.className = className
  made.append(...children)
  return made
}

export const button = (className: string, label: string, onclick: () => void): HTMLElement =>
  Object.assign(element('button', className, label), { onclick })

/** A track with a bar from `from` to `to`, both fractions of its width. */
export function meter(from: number, to: number, colour: string): HTMLElement {
  const bar = element('i', '')
  Object.assign(bar.style, { left: `${100 * from}%`, width: `${100 * (to - from)}%`, background: `var(${colour})` })
  return element('span', 'meter', bar)
}

export function swatch(colour: string): HTMLElement {
  const made = element('i', 'swatch')
  made.style.background = `var(${colour})`
  return made
}
