const path = require('path-browserify')

export default Object.assign(path, { toNamespacedPath: path._makeLong })
