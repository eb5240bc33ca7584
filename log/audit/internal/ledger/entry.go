package ledger

import (
	"errors"
	"fmt"

	"example.com/hoplog/log/record"
)

// An Entry is a leaf, parsed and hashed.
type Entry struct {
	index, seq uint64
	hash, prev record.Hash
	recorder   record.KeyID
	run        record.RunID
	class      record.Class

	checked, good bool         // the signature
	leaf          *record.Leaf // for the classes that have more fields
	malformed     error
}

// Parse does the costly work on one leaf. Unlike the other methods it is safe
// for concurrent use, also beside them. It fails only for a newer format.
func (l *Ledger) Parse(index uint64, raw []byte) (Entry, error) {
	leaf, err := record.ParseLeaf(raw)
	if errors.Is(err, record.ErrNewerFormat) {
		return Entry{}, fmt.Errorf("entry %d: %w", index, err)
	}
	e := Entry{
		index: index, seq: leaf.Seq, hash: record.LeafHash(raw), prev: leaf.Prev,
		recorder: leaf.Recorder, run: leaf.Run, class: leaf.Class, malformed: err,
	}
	if err == nil && leaf.Class != record.ClassHop {
		e.leaf = new(leaf)
		l.signed(&e)
	}
	return e, nil
}

// signed reports whether e has the signature that its class needs. A terminal
// leaf stays unchecked until its recorder's key is known.
func (l *Ledger) signed(e *Entry) bool {
	if e.class == record.ClassHop || e.checked {
		return e.class == record.ClassHop || e.good
	}
	vkey := e.leaf.Key
	switch e.class {
	case record.ClassOpen:
		l.learn(e.recorder, vkey)
	case record.ClassTerminal:
		known, ok := l.keys.Load(e.recorder)
		if !ok {
			return false
		}
		vkey = known.(string)
	}
	e.checked = true
	e.good = e.leaf.Verify(vkey, l.Origin) == nil
	return e.good
}

func (e *Entry) key() chainKey { return chainKey{e.recorder, e.run} }

// state returns the state of a run whose chain ends in e.
func (e *Entry) state() record.State {
	switch e.class {
	case record.ClassTerminal:
		return e.leaf.State
	case record.ClassRelease:
		return record.Released
	}
	return Unfinished
}

func (e *Entry) fault(kind Kind, detail string) Fault {
	return Fault{
		Kind: kind, Blame: BlameEither, Run: e.run, RecorderID: e.recorder.String(), Index: e.index, Detail: detail,
	}
}
