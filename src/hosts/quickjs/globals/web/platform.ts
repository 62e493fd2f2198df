// The web platform: the code of each part in guest/web, and the functions that those parts call. Between calls the host
// keeps nothing of a guest's, so a copy of the guest's heap is a copy of all its objects.
import blobs from 'guest:../../guest/web/blobs.ts'
import clone from 'guest:../../guest/web/clone.ts'
import compression from 'guest:../../guest/web/compression.ts'
import crypto from 'guest:../../guest/web/crypto.ts'
import events from 'guest:../../guest/web/events.ts'
import exception from 'guest:../../guest/web/exception.ts'
import fetch from 'guest:../../guest/web/fetch.ts'
import http from 'guest:../../guest/web/http.ts'
import intl from 'guest:../../guest/web/intl.ts'
import messages from 'guest:../../guest/web/messages.ts'
import page from 'guest:../../guest/web/page.ts'
import streams from 'guest:../../guest/web/streams.ts'
import urlPattern from 'guest:../../guest/web/url-pattern.ts'
import type { WebParts } from '../../guest/web/parts.ts'
import { asCount, type HostFunctions } from '../arguments.ts'
import { bodyFunctions } from './bodies.ts'
import { type FetchOptions, fetchFunctions } from './fetch.ts'
import { intlFunctions } from './intl.ts'
import { subtleFunction } from './subtle.ts'
import type { Guest } from './work.ts'

export const sources: Record<keyof WebParts, string> = {
  blobs,
  clone,
  compression,
  crypto,
  events,
  exception,
  fetch,
  http,
  intl,
  messages,
  page,
  streams,
  urlPattern,
}

const nodeCrypto = () => process.getBuiltinModule('node:crypto')

export const functionsFor = (guest: Guest, options: FetchOptions): HostFunctions => ({
  ...bodyFunctions(guest),
  ...fetchFunctions(guest, options),
  ...intlFunctions(guest.budget),
  randomBytes: (count) => nodeCrypto().randomBytes(asCount(count, 65_536)),
  randomUUID: () => nodeCrypto().randomUUID(),
  subtle: subtleFunction(guest),
})
