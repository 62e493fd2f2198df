export default require('assert/build/assert.js')
