/** Changes to Node's own objects that are undone together. */
export class Patches {
  /** A function that another tool has wrapped cannot be taken out again, so from now on it only passes calls on. */
  isUndone = false
  readonly #reversals: (() => void)[] = []

  /** Changes nothing in an object that is frozen, and says so. */
  set<Target extends object, Name extends keyof Target>(target: Target, name: Name, value: Target[Name]): boolean {
    const wasThere = name in target
    const original = target[name]
    this.onUndo(() => {
      if (target[name] !== value) return
      if (wasThere) Reflect.set(target, name, original)
      else delete target[name]
    })
    return Reflect.set(target, name, value)
  }

  onUndo(reversal: () => void): void {
    this.#reversals.push(reversal)
  }

  undo(): void {
    this.isUndone = true
    for (const reversal of this.#reversals.splice(0).reverse()) reversal()
  }
}
