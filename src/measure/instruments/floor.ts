import type { LoaderFactory } from '../../loader/index.ts'

/** Answers at once, so that a request to it costs the bridge and nothing else. */
export default (() => ({
  resolve: ({ specifier }) => ({ key: `floor:${specifier}`, type: 'text/javascript' }),
})) satisfies LoaderFactory
