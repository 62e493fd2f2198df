import { fixture } from './paths.ts'

/** Imports three's source tree. */
export const babelProgram = fixture('layouts/three.js')

export const babelEntry = {
  use: 'loadline:babel',
  options: { dependencies: true, configFile: fixture('layouts/babel.config.json') },
}
