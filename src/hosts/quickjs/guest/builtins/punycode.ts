export default require('unenv/node/punycode').default
