// @ts-expect-error: unenv has no types for its inner files. Its outer one would bring its own emitter along.
import { addAbortListener, on, once } from 'unenv/node/internal/events/events'

export default { addAbortListener, on, once }
