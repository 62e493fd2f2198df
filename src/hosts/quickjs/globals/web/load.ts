/** The web platform is a bundle of its own, which a guest that uses none of it never has loaded. */
export const webPlatform = () => require('./platform.ts') as typeof import('./platform.ts')
