// Package replay holds what the rules of every kind of run are built from. A
// kind implements [Replay], and writes what it finds to a [Ledger].
//
// Before a replay sees a hop, the verifier has checked the hop's place in the
// chain and the lifecycle, that each opening matches its commitment (one that
// does not appears as withheld), and that a checkpoint in Body.Awaited is the
// log's and came between the awaited hop and this one. In a witnessed run it
// also holds Body.Time to the dates of the cosignatures around the hop.
package replay

import "example.com/hoplog/log/record"

// A Replay follows one kind of run under one version of its rules.
type Replay interface {
	// Step sees each hop after the freeze, up to and including the terminal
	// one. Isolation hops have been judged already.
	Step(hop *record.Hop)
	// Finish is called with Sealed or Failed, if the run has a terminal leaf.
	Finish(ending record.State)
}

// A Version numbers the rules of one kind of run. Its replay asks for the
// version only where two of them differ.
type Version int

const (
	V1 Version = 1
	V2 Version = 2
)
