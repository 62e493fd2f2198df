export type Content = string | Uint8Array

export interface AppFile {
  /** Absent: the file's extension decides. */
  type?: string
  read(): Content | Promise<Content>
}

interface Redirect {
  /** A URL from the application's root. */
  movedTo: string
}

export type Found = AppFile | Redirect | undefined

/** Where an application's bytes are. */
export interface AppSource {
  /** `path` and `query` are an `Address`'s, already checked. Gives `undefined` if there is no such file. */
  find(path: string, query: string): Found | Promise<Found>
  /** Lets go of whatever is remembered or held open. The source can still be used. */
  forget?(): void
}
