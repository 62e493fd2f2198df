/** Node's `import()`. A bundle that src/launcher.ts starts has none of its own, so there this is a file apart. */
export const importModule = (url: string): Promise<Record<string, unknown>> => import(url)
