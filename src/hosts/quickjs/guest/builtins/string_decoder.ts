export default require('string_decoder/lib/string_decoder.js')
