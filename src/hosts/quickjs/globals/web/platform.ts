// The web platform: the code of each part in guest/web, and the functions that those parts call. Between calls the host
// keeps nothing of a guest's, so a copy of the guest's heap is a copy of all its objects.
import type { WebParts } from '../../guest/web/parts.ts'
import { asCount, asText, type Guest, type HostFunctions } from '../arguments.ts'
import { bodyFunctions } from './bodies.ts'
import { fetchFunctions } from './fetch.ts'
import { intlFunctions } from './intl.ts'
import { subtleFunction } from './subtle.ts'

export const sources: Record<keyof WebParts, string> = {
  blobs: require('guest:../../guest/web/blobs.ts'),
  clone: require('guest:../../guest/web/clone.ts'),
  compression: require('guest:../../guest/web/compression.ts'),
  crypto: require('guest:../../guest/web/crypto.ts'),
  events: require('guest:../../guest/web/events.ts'),
  exception: require('guest:../../guest/web/exception.ts'),
  fetch: require('guest:../../guest/web/fetch.ts'),
  http: require('guest:../../guest/web/http.ts'),
  intl: require('guest:../../guest/web/intl.ts'),
  messages: require('guest:../../guest/web/messages.ts'),
  page: require('guest:../../guest/web/page.ts'),
  streams: require('guest:../../guest/web/streams.ts'),
  urlPattern: require('guest:../../guest/web/url-pattern.ts'),
}

const nodeCrypto = () => process.getBuiltinModule('node:crypto')

export const functionsFor = (guest: Guest): HostFunctions => ({
  ...bodyFunctions(guest),
  ...fetchFunctions(guest),
  ...intlFunctions(guest.budget),
  exceptionCode: (name) => new DOMException('', asText(name)).code,
  exceptionConstants: () => ({ ...DOMException }),
  randomBytes: (count) => nodeCrypto().randomBytes(asCount(count, 65_536)),
  randomUUID: () => nodeCrypto().randomUUID(),
  subtle: subtleFunction(guest),
})
