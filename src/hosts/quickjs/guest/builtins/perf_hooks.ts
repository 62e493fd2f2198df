import { globalsNamed } from './internal/globals.ts'

export default globalsNamed('performance')
