package ledger

import (
	"fmt"

	"example.com/hoplog/log/record"
)

// settleLeaves is about how many leaves are held at once to settle disputes.
// One run that is larger is still held whole.
const settleLeaves = 200_000

// A Scan passes entries begin to end, end excluded, to visit in order.
type Scan func(begin, end uint64, visit func(*Entry)) error

// Settle judges the disputed runs, whose entries it reads again through scan.
func (l *Ledger) Settle(scan Scan) error {
	group := map[chainKey]*dispute{}
	var begin, end, leaves uint64
	flush := func() error {
		err := scan(begin, end, func(e *Entry) {
			if d := group[e.key()]; d != nil && e.index >= d.chain.Run.First {
				d.add(l, e)
			}
		})
		if err != nil {
			return err
		}
		for _, d := range group {
			d.judge(l)
		}
		clear(group)
		return nil
	}
	for _, c := range l.Chains {
		if !c.Disputed && c.Echo == (record.Hash{}) {
			continue
		}
		// Runs that overlap in the log share one reading of it.
		if len(group) > 0 && (c.Run.First > end || leaves+c.Leaves > settleLeaves) {
			if err := flush(); err != nil {
				return err
			}
		}
		if len(group) == 0 {
			begin = c.Run.First
			end = 0
			leaves = 0
		}
		group[c.key] = &dispute{chain: c, byHash: map[record.Hash]*node{}}
		end = max(end, c.Seen+1)
		leaves += c.Leaves
	}
	if len(group) == 0 {
		return nil
	}
	return flush()
}

// A dispute holds every distinct leaf under one run id, as a forest.
type dispute struct {
	chain  *Chain
	nodes  []*node // in the log's order
	byHash map[record.Hash]*node
}

type node struct {
	Entry
	parent *node // the leaf that it names, if that came before it
	open   *node // the open leaf that it validly follows from, if any
	tip    *node // of an open leaf: the end of the chain that counts
	placed bool  // in a chain that counts, or in one that the recorder signed
}

func (d *dispute) add(l *Ledger, e *Entry) {
	n := d.byHash[e.hash]
	if n == nil {
		n = &node{Entry: *e}
		d.nodes = append(d.nodes, n)
		d.byHash[e.hash] = n
	}
	if n.open != nil || !l.signed(&n.Entry) {
		return
	}
	if n.class == record.ClassOpen {
		n.open = n
		n.tip = n
		return
	}
	// A leaf that came too early can still be linked where it is repeated.
	parent := d.byHash[n.prev]
	if parent == nil || parent.seq+1 != n.seq {
		return
	}
	n.parent = parent
	if parent.open != nil && allows(parent.state(), n.class) {
		n.open = parent.open
		n.index = e.index
	}
}

// judge replaces what the chain says with what all of its leaves show.
func (d *dispute) judge(l *Ledger) {
	c := d.chain
	c.Disputed = false
	c.Echo = record.Hash{}
	c.Others = nil
	c.Faults = nil
	first := d.nodes[0]
	d.chooseTips(first)
	for _, n := range d.nodes {
		if n.open != n {
			continue
		}
		n.tip.place()
		run := l.opened(&n.Entry)
		run.endAt(&n.tip.Entry)
		if n == first {
			c.Run = run
			c.Head = n.tip.hash
			continue
		}
		c.Others = append(c.Others, run)
		c.Faults.add(n.signedConflict(ReusedID, "open leaves", first))
	}
	for _, n := range d.nodes {
		if !n.placed {
			c.Faults.add(n.misplaced(first))
		}
	}
}

// chooseTips ends each chain at its first signed ending and that one's first
// release, or else at its longest branch. So no leaf that the log slips in can
// displace one that the recorder signed for.
func (d *dispute) chooseTips(first *node) {
	var ending *node
	for _, n := range d.nodes {
		open := n.open
		switch {
		case n.class == record.ClassTerminal && n.good:
			n.place()
			if ending == nil {
				ending = n
			} else {
				d.chain.Faults.add(n.signedConflict(Fork, "endings", ending))
			}
			if open == nil {
				// What the log does hold is then no branch, only the part before the gap.
				open = first
				open.tip.place()
				d.chain.Faults.add(n.fault(Gap, fmt.Sprintf("the recorder signed for %d hops before this ending, "+
					"and the log does not hold them all in order", n.seq)))
			}
			if open.tip.state() == Unfinished {
				open.tip = n
			}
		case open == nil:
		case n.class == record.ClassRelease && n.parent == open.tip,
			n.class == record.ClassHop && open.tip.state() == Unfinished && n.seq > open.tip.seq:
			open.tip = n
		}
	}
}

func (n *node) place() {
	for ; n != nil && !n.placed; n = n.parent {
		n.placed = true
	}
}

func (n *node) signedConflict(kind Kind, what string, earlier *node) Fault {
	f := n.fault(kind, fmt.Sprintf("the recorder signed two %s: entries %d and %d", what, earlier.index, n.index))
	f.Blame = BlameRecorder
	return f
}

func (n *node) misplaced(first *node) Fault {
	switch tip := first.tip; {
	case n.class != record.ClassHop && !n.good:
		return n.fault(BadSignature, fmt.Sprintf("the %s leaf's signature does not verify", n.class))
	case n.parent != nil && n.parent.state() != Unfinished,
		n.open == nil && tip.state() != Unfinished && n.seq > tip.seq:
		return n.fault(AfterTerminal, fmt.Sprintf(
			"a %s leaf follows the run's ending, where only one release may, and only after SEALED", n.class))
	case n.open != nil:
		return n.fault(Fork, fmt.Sprintf("an unsigned branch leaves the run's chain at hop %d", n.seq))
	}
	return n.fault(Stray, fmt.Sprintf("a %s leaf numbered %d does not follow from the run's chain", n.class, n.seq))
}
