package ledger

import (
	"slices"

	"example.com/hoplog/log/record"
)

// A Kind is a stable name for what is wrong.
type Kind string

// The kinds of fault among a log's entries.
const (
	ReusedID      Kind = "reused-run-id"  // two signed open leaves
	Fork          Kind = "fork"           // two signed endings, or two leaves after one
	AfterTerminal Kind = "after-terminal" // anything but one release after SEALED
	Gap           Kind = "gap"            // a signed ending whose chain is not all there
	BadSignature  Kind = "signature"
	Stray         Kind = "stray" // follows from no open leaf
	Malformed     Kind = "malformed"
)

// Blame says who the evidence shows to be at fault.
type Blame string

const (
	BlameLog Blame = "log"
	// BlameRecorder takes two conflicting signatures by the recorder.
	BlameRecorder Blame = "recorder"
	// BlameEither is for the rest. Hops are not signed, so the log can make them up.
	BlameEither Blame = "log or recorder"
)

// A Fault stands for Count entries that are wrong in the same way. Index and
// Detail are those of the first.
type Fault struct {
	Kind  Kind         `json:"kind"`
	Blame Blame        `json:"blame,omitempty"`
	Run   record.RunID `json:"run,omitzero"`
	// RecorderID is the key id in the leaves at fault, if they have one.
	RecorderID string `json:"recorder_id,omitzero"`
	Index      uint64 `json:"index,omitzero"`
	Count      uint64 `json:"count,omitzero"`
	Detail     string `json:"detail"`
	// Evidence is the folder that holds two conflicting checkpoints.
	Evidence string `json:"evidence,omitempty"`
}

// maxFaults bounds a list, which a log full of junk would grow without end.
const maxFaults = 200

type faults []Fault

// add counts a fault with those that are like it. Past the limit, faults lose
// their run, and past twice the limit their recorder too.
func (list *faults) add(f Fault) {
	like := func(o Fault) bool {
		return o.Kind == f.Kind && o.Blame == f.Blame && o.Run == f.Run && o.RecorderID == f.RecorderID
	}
	i := slices.IndexFunc(*list, like)
	if i < 0 && len(*list) >= maxFaults {
		f.Run = record.RunID{}
		f.Detail = "more of this kind, under other run ids"
		i = slices.IndexFunc(*list, like)
	}
	if i < 0 && len(*list) >= 2*maxFaults {
		f.RecorderID = ""
		i = slices.IndexFunc(*list, like)
	}
	if i < 0 {
		i = len(*list)
		*list = append(*list, f)
	}
	(*list)[i].Count++
}
