export default require('assert/build/internal/util/comparisons.js')
