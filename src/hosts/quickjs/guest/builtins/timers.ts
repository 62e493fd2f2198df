import promises from 'node:timers/promises'

export default { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval, clearImmediate, promises }
