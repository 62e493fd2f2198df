import { streamNames } from '../../parts.ts'
import { globalsNamed } from '../internal/globals.ts'

export default globalsNamed(`${streamNames} CompressionStream DecompressionStream`)
