import { appendFileSync } from 'node:fs'
import type { ModuleRequest } from '../../index.ts'
import type { LoaderFactory } from '../../loader/index.ts'

/** A line of the witness's file: a request with its key, if it had one, or a key whose body was read. */
export type Testimony = { request: ModuleRequest; key?: string } | { read: string }

/** Stands first in a chain and writes down what is asked of it, at once, as the program may be killed. */
export default (({ file }) => {
  const note = (testimony: Testimony): void => appendFileSync(file, `${JSON.stringify(testimony)}\n`)
  return {
    async resolve(request, parent) {
      const { referrer, specifier, kind, attributes, platform } = request
      let key: string | undefined
      try {
        const found = await parent.resolve(request)
        const { body } = found
        key = found.key
        if (!body) return found
        return {
          ...found,
          body: () => {
            note({ read: found.key })
            return body.bytes()
          },
        }
      } finally {
        note({ request: { referrer, specifier, kind, attributes, platform }, key })
      }
    },
  }
}) satisfies LoaderFactory<{ file: string }>
