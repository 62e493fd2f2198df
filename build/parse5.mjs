// All that loadline:app needs of the library.
export { parse } from 'parse5'
