// `node --import loadline/register`
import { environmentLoaders } from '../../service/environment-loaders.ts'
import { Chain } from './chain.ts'
import { install } from './install.ts'
import { fromPortable, inheritedOptions, toPortable } from './workers.ts'

const portable = inheritedOptions() ?? toPortable({ loaders: environmentLoaders(), root: process.cwd() })
install(new Chain(fromPortable(portable)), portable, true)
