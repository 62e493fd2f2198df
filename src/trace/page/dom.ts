type Child = Node | string

export const byId = <Found extends HTMLElement = HTMLElement>(id: string): Found => document.getElementById(id) as Found

/** Strings become text nodes, so nothing from the trace is ever parsed as HTML. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag)
  if (className) made.className = className
  made.append(...children)
  return made
}

export function button(className: string, label: string, action: () => void): HTMLButtonElement {
  const made = element('button', className, label)
  made.addEventListener('click', action)
  return made
}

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

export function table(headings: string[], rows: Child[][]): HTMLElement {
  const row = (tag: 'th' | 'td', cells: Child[]) => element('tr', '', ...cells.map((cell) => element(tag, '', cell)))
  return element(
    'table',
    '',
    element('thead', '', row('th', headings)),
    element('tbody', '', ...rows.map((cells) => row('td', cells))),
  )
}
