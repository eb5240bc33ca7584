package ledger

import (
	"testing"

	"example.com/hoplog/log/record"
)

// What the rules find is tested in package audit, on real tiles. This is about
// how much of the log has to be read a second time.
func TestSettleReadsLittle(t *testing.T) {
	text, _ := record.GenerateKey("recorder")
	key, _ := record.ParseKey(text)
	l := New("example.com/log")
	var entries []Entry
	add := func(leaf record.Leaf) record.Hash {
		e, _ := l.Parse(l.Size, leaf.Append(nil))
		entries = append(entries, e)
		l.Add(&e)
		return e.hash
	}
	settle := func() (read uint64) {
		l.Settle(func(begin, end uint64, visit func(*Entry)) error {
			for _, e := range entries[begin:end] {
				visit(&e)
			}
			read += end - begin
			return nil
		})
		return read
	}

	var hops []record.Leaf
	for range 20 {
		open := record.Leaf{Class: record.ClassOpen, Nonce: record.NewNonce(), Key: key.VKey(), Subject: "s"}
		open.Recorder, open.Run = record.NewKeyID(open.Key), record.NewRunID(open.Key, open.Nonce)
		open.Sign(key, l.Origin)
		first := record.Leaf{Class: record.ClassHop, Recorder: open.Recorder, Run: open.Run, Seq: 1, Prev: add(open)}
		second := first
		second.Seq, second.Prev = 2, add(first)
		add(second)
		add(first)
		add(second)
		hops = append(hops, first)
	}
	if read := settle(); read != 0 {
		t.Errorf("batches sent twice had %d entries read again", read)
	}

	for _, stray := range hops {
		stray.Body[0]++
		add(stray)
	}
	if read := settle(); read != l.Size {
		t.Errorf("a late stray in each run had %d entries read again, of %d", read, l.Size)
	}
	if _, faults := l.Results(); len(faults) != len(hops) || settle() != 0 {
		t.Errorf("faults: %v", faults)
	}
}
