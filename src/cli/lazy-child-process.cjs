// The build puts this in place of node:child_process, which commander loads (3 ms) for a feature that we do not use.
module.exports = new Proxy({}, { get: (_, name) => process.getBuiltinModule('node:child_process')[name] })
