// Which keys belong to code from the network. It is told from the key alone, so a restart forgets nothing.

const mark = '#remote'

export const isHttp = (url: string): boolean => /^https?:/i.test(url)

/** The key of a `data:` module that remote code imported. It differs from the key that local code gets. */
export const asRemote = (key: string): string => (key.endsWith(mark) ? key : key + mark)

export const isRemote = (key: string): boolean => isHttp(key) || (key.startsWith('data:') && key.endsWith(mark))
