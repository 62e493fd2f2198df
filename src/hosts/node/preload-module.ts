// The preload as an ES module. Importing builtins, or a large CommonJS file, costs more than requiring them.
require('./register.cjs')
