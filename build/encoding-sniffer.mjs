// All that loadline:app needs of the library.
export { decodeBuffer } from 'encoding-sniffer'
