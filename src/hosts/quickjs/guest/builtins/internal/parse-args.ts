export default require('@pkgjs/parseargs')
