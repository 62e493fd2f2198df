export default require('unenv/node/querystring').default
