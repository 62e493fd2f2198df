// `node --import loadline/register`
import { environmentLoaders } from '../../service/environment-loaders.ts'
import { Chain } from './chain.ts'
import { install } from './install.ts'

install(new Chain({ loaders: environmentLoaders(), root: process.cwd() }))
