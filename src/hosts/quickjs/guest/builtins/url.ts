export default require('unenv/node/url').default
