const secretAnywhere = /(?:^|[\\/])(?:\.env|\.(?:git|ssh|gnupg|aws|npmrc|netrc|git-credentials)(?:[\\/]|$))/i
const privateKey = /(?:(?:^|[\\/])id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][\w-]*)?|\.(?:pem|key|p8|p12|pfx|ppk|jks))$/i

/** Whether a file name, or a path relative to a root, usually holds credentials. Letter case is ignored. */
export function isSecret(path: string): boolean {
  return secretAnywhere.test(path) || privateKey.test(path)
}
