// Package record defines the bytes of a run, and its lifecycle.
//
// Start with [ParseLeaf] to read what a log holds, or with [ParseBody] to read
// what a leaf commits to. docs/format.md specifies the same bytes for people
// who write their own verifier.
//
// A [Hop] has three layers, so that a log can be public while a run stays
// secret:
//
//   - The [Leaf] goes into the log. It chains the hop to the one before and
//     holds the digest of the body.
//   - The [Body] says who sent what kind of message to whom, and what was
//     decided. It is salted, and holds a commitment for each piece of content.
//   - Each [Opening] holds the nonce and the content behind one commitment.
//
// Each layer has one valid encoding, and every hash covers the stored bytes.
package record

import "errors"

// Version is the format version that this package reads and writes.
const Version = 1

// ErrNewerFormat marks bytes that a later hoplog may be able to read.
var ErrNewerFormat = errors.New("written in a newer format: upgrade hoplog")
