// Package deploy has no code. Its tests check the units, the image and the
// Compose file of this folder, which README.md describes.
package deploy
