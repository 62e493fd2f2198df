/** The head of the function that holds a CommonJS module. It shares the module's first line. */
export const commonjsHead = (moreParameters = ''): string =>
  `(function(exports,require,module,__filename,__dirname${moreParameters}){`

/** A script whose value is that function. */
export const commonjsScript = (source: string, head = commonjsHead()): string =>
  `${head}${source.startsWith('#!') ? `//${source.slice(2)}` : source}\n})`
