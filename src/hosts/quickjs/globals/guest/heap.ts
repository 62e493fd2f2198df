/** A binary heap that can also remove any item in logarithmic time. */
export class Heap<Item> {
  readonly #items: Item[] = []
  readonly #positions = new Map<Item, number>()
  readonly #precedes: (a: Item, b: Item) => boolean

  constructor(precedes: (a: Item, b: Item) => boolean) {
    this.#precedes = precedes
  }

  get first(): Item | undefined {
    return this.#items[0]
  }

  add(item: Item): void {
    this.#settle(item, this.#items.push(item) - 1)
  }

  delete(item: Item): void {
    const position = this.#positions.get(item)
    if (position === undefined) return
    this.#positions.delete(item)
    const last = this.#items.pop() as Item
    if (last !== item) this.#settle(last, position)
  }

  #settle(item: Item, start: number): void {
    const items = this.#items
    let position = start
    for (;;) {
      let next = (position - 1) >> 1
      if (position === 0 || !this.#precedes(item, items[next] as Item)) {
        next = 2 * position + 1
        if (next + 1 < items.length && this.#precedes(items[next + 1] as Item, items[next] as Item)) next++
        if (next >= items.length || !this.#precedes(items[next] as Item, item)) break
      }
      this.#put(items[next] as Item, position)
      position = next
    }
    this.#put(item, position)
  }

  #put(item: Item, position: number): void {
    this.#items[position] = item
    this.#positions.set(item, position)
  }
}
