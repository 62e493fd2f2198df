/** Input past these is refused with ERR_LIMIT_EXCEEDED. docs/errors-and-limits.md states them for users. */
export const limits = {
  /** Bytes in one body. A `data:` URL is a body. */
  bodySize: 256 * 1024 * 1024,
  /** Characters in a specifier, referrer or key. */
  specifierLength: 32 * 1024,
  /** Characters in the host of a URL that a guest or a client gives. Node's parser takes quadratic time over one. */
  hostLength: 8 * 1024,
  /** Bytes in a package.json or a tsconfig. */
  settingsSize: 8 * 1024 * 1024,
  /** Levels of nesting in `data`. */
  dataDepth: 500,
  /** Levels of nesting that TypeScript and JSX may always have. Deeper text is refused once a compiler's stack is full. */
  syntaxDepth: 500,
  /** Bytes, and the processor's milliseconds, for a compiler to read one text, besides a share for each character. */
  compilerMemory: 256 * 1024 * 1024,
  compilerTime: 10_000,
  /** Characters in a guest's TypeScript or JSX file, and in what a compiler makes of it, be that code or a tree. */
  guestSource: 8 * 1024 * 1024,
  guestOutput: 64 * 1024 * 1024,
  /** Nodes in the trees of all the files that tsc needs for one of a guest's. */
  guestNodes: 1_000_000,
  /** Answers of a service itself, or of one scope. */
  serviceAnswers: 4_000_000,
  /** Modules in one QuickJS guest, whose own module lookup is quadratic. */
  guestModules: 50_000,
  /** Length of a chain of static imports in a QuickJS guest, which links them on the stack. */
  importDepth: 1200,
} as const
