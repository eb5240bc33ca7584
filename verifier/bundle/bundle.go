// Package bundle reads and writes the file that carries a run to a stranger.
//
// Call [Open], then [Reader.Next] for each hop. To make a bundle from a run and
// its log, call [Export]. This package checks the form of a bundle and nothing
// of its truth: what it returns is not authenticated until package verifier
// has judged it.
//
// A bundle is a zip file, or the same members in a folder, in this order:
//
//	version              the format, and in format 2 how many bytes the openings copy
//	checkpoint           the last signed checkpoint
//	leaves               each leaf, with its index in the log
//	bodies.jsonl         each body, one a line
//	openings             each commitment's nonce and content, with repeated bytes once
//	inclusion            the hashes of the log's other entries, as compact ranges
//	consistency          a proof from each awaited checkpoint to the last one
//	terminal.tlog-proof  the terminal leaf's inclusion, for other people's tools
//	anchor               optional: a reviewer's own checkpoint, with a proof
//	blobs/COMMITMENT     large content, in order of first use
//
// docs/format.md specifies each byte.
package bundle

import (
	"encoding/base64"
	"fmt"
	"slices"

	"example.com/hoplog/log/record"
)

const (
	// MaxBlobs bounds the blobs of one bundle, which then has over 4 TiB.
	MaxBlobs = 1 << 24
	// MaxRatio bounds how many times its packed size a member may unpack to,
	// after a first mebibyte. It is what refuses a zip bomb before reading it.
	MaxRatio = 100

	versionName     = "version"
	checkpointName  = "checkpoint"
	leavesName      = "leaves"
	bodiesName      = "bodies.jsonl"
	openingsName    = "openings"
	inclusionName   = "inclusion"
	consistencyName = "consistency"
	proofName       = "terminal.tlog-proof"
	anchorName      = "anchor"
	blobPrefix      = "blobs/"

	maxSmallMember = 2 * record.MaxCheckpoint
	maxProofHashes = 2 * 64
)

// streamNames are the members that grow with the run, and are read in step.
var streamNames = [...]string{leavesName, bodiesName, openingsName, inclusionName, consistencyName}

const (
	leaves = iota
	bodies
	openings
	inclusion
	consistency
)

// fixedNames are the members that every bundle starts with.
var fixedNames = slices.Concat([]string{versionName, checkpointName}, streamNames[:], []string{proofName})

// An Entry is a hop with its share of the proofs.
type Entry struct {
	record.Hop
	// Gap is the compact range of the log's entries between the hop before and this one.
	Gap [][]byte
	// Consistency leads from the checkpoint in Body.Awaited, if any, to the last one.
	Consistency [][]byte
}

// An Anchor ties the bundle's checkpoint to one that a reviewer saved.
type Anchor struct {
	Checkpoint []byte
	// Proof leads from the smaller of the two trees to the larger.
	Proof [][]byte
}

// A FormatError says why some bytes are not a well-formed bundle. Any other
// error from this package means that they could not be read.
type FormatError struct{ Reason string }

func (e *FormatError) Error() string { return e.Reason }

func malformed(format string, args ...any) error { return &FormatError{fmt.Sprintf(format, args...)} }

// TlogProof returns the one C2SP tlog-proof that a bundle may hold for these
// values. It has no extra line, since nothing would authenticate it.
func TlogProof(index uint64, path [][]byte, checkpoint []byte) []byte {
	b := fmt.Appendf(nil, "c2sp.org/tlog-proof@v1\nindex %d\n", index)
	for _, hash := range path {
		b = append(base64.StdEncoding.AppendEncode(b, hash), '\n')
	}
	return append(append(b, '\n'), checkpoint...)
}

func appendProof(b []byte, hashes [][]byte) []byte {
	return append(append(b, byte(len(hashes))), slices.Concat(hashes...)...)
}
