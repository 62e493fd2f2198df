/** Raised only for an archive that earlier releases would misread. Every earlier version must still open. */
export const formatVersion = 1

/** The zip comment of what `loadline pack` writes. */
export const formatComment = `loadline archive ${formatVersion}`

/** An archive from another tool states no version, and is read as the first. */
export const versionIn = (comment: string): number => Number(/^loadline archive (\d+)/.exec(comment)?.[1] ?? 1)
