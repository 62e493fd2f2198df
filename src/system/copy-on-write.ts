/** A value that several holders share until one of them changes it. */
export class CopyOnWrite<Value> {
  readonly #make: (from?: Value) => Value
  #value: Value
  #isShared = false

  /** `make` gives an empty value, or a copy. */
  constructor(make: (from?: Value) => Value, value = make()) {
    this.#make = make
    this.#value = value
  }

  /** To be read only. */
  get value(): Value {
    return this.#value
  }

  /** The value, which may then be changed until the next `share`. */
  own(): Value {
    if (this.#isShared) this.#value = this.#make(this.#value)
    this.#isShared = false
    return this.#value
  }

  share(): CopyOnWrite<Value> {
    const other = new CopyOnWrite(this.#make, this.#value)
    this.#isShared = other.#isShared = true
    return other
  }
}
