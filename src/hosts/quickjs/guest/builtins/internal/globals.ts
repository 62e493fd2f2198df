import type { Core } from '../../parts.ts'

declare const core: Core

/** An object with these globals, each of which loads only when it is read. */
export function globalsNamed(names: string): object {
  const lazy = (name: string): PropertyDescriptor => ({
    configurable: true,
    enumerable: true,
    get: () => Reflect.get(globalThis, name),
    set(value: unknown) {
      Object.defineProperty(this, name, { value, writable: true })
    },
  })
  return Object.defineProperties({}, Object.fromEntries(names.split(' ').map((name) => [name, lazy(name)])))
}

/** A function of a part that few programs need. */
export const lazily =
  (part: `node:${string}`, name: string) =>
  (...args: unknown[]): unknown =>
    Reflect.apply(core.use(part)[name] as () => unknown, undefined, args)
