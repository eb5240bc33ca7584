// Package vectors holds the tests that generate the conformance vectors. It has nothing but tests, so
// its forged runs can be built with the recorder's own code without the verifier importing that.
//
// Each vector is a scene: a forged run, what was done to its bundle, and the
// reviewer's pins. Its author states the verdict and the statuses that are its
// point, every FAIL among them. The generator refuses a vector that the verifier
// judges otherwise, and takes the remaining statuses from the verifier.
package vectors
