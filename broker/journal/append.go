package journal

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/hoplog/log/record"
)

// A Hop is what a caller says of one step. The journal adds the salt, the
// commitments and the chain. See [record.Body] for the fields' rules.
type Hop struct {
	From, To string
	Kind     string
	Decision string
	Ref      uint64
	Content  []Content
	// Awaited is the result of [Journal.Await], in the hop that acts on it.
	Awaited *record.Awaited
	// Time is now, if it is zero. Set it where a rule has already read the clock.
	Time time.Time
}

// Append adds a hop and returns its sequence number once it is on disk.
// Concurrent calls share one fdatasync.
func (j *Journal) Append(hop Hop) (uint64, error) {
	seq, err := j.Add(hop)
	if err != nil {
		return 0, err
	}
	return seq, j.syncTo(seq + 1)
}

// Add gives a hop its place in the chain without waiting for the disk. Deliver
// nothing that it records before a later [Journal.Sync] or [Journal.Append]
// has returned. The caller may reuse the content's bytes at once.
func (j *Journal) Add(hop Hop) (uint64, error) {
	if hop.Kind == record.KindOpen || hop.Kind == record.KindTerminal || hop.Kind == record.KindRelease {
		return 0, fmt.Errorf("a hop of kind %s needs a signed leaf, which Add does not make", hop.Kind)
	}
	return j.add(record.Leaf{Class: record.ClassHop}, hop)
}

func (j *Journal) add(leaf record.Leaf, hop Hop) (uint64, error) {
	full, err := hop.commit()
	if err != nil {
		return 0, err
	}
	if err := j.storeHidden(hop.Content); err != nil {
		return 0, err
	}
	j.mu.Lock()
	if err := j.admit(&leaf); err != nil {
		j.mu.Unlock()
		return 0, err
	}
	err = j.chain(&full, leaf)
	crowded := len(j.commit.pending) > maxPending
	j.mu.Unlock()
	if err == nil && crowded {
		err = j.Sync()
	}
	return full.Leaf.Seq, err
}

// commit does the hashing that needs no lock.
func (hop Hop) commit() (record.Hop, error) {
	content := hop.Content
	if len(content) > 1 {
		content = slices.Clone(content)
		slices.SortFunc(content, func(a, b Content) int { return strings.Compare(a.name, b.name) })
	}
	full := record.Hop{
		Body: record.Body{
			Time: hop.Time, From: hop.From, To: hop.To, Kind: hop.Kind, Decision: hop.Decision,
			Ref: hop.Ref, Awaited: hop.Awaited, Content: make([]record.Commitment, len(content)),
		},
		Openings: make([]record.Opening, len(content)),
	}
	rand.Read(full.Body.Salt[:])
	size := 0
	for i, c := range content {
		if c.err != nil {
			return full, c.err
		}
		full.Body.Content[i] = record.Commitment{Name: c.name, Hash: c.hash}
		full.Openings[i] = c.opening
		if full.Body.Content[i].Hidden() && c.opening.Form != record.Withheld {
			return full, fmt.Errorf("the content %s must come from Hidden", c.name)
		}
		size += len(c.opening.Data)
	}
	if size > record.MaxInline {
		return full, fmt.Errorf("a hop holds at most %d MiB outside blobs, and this one has %d bytes",
			record.MaxInline>>20, size)
	}
	return full, full.Body.Check()
}

// admit waits until the leaf may be added. The caller holds mu, which admit
// gives up while it waits.
func (j *Journal) admit(leaf *record.Leaf) error {
	failing := leaf.State == record.Failed
	for {
		switch {
		case j.commit.err != nil:
			return j.commit.err
		case j.last.Class == record.ClassTerminal || j.last.Class == record.ClassRelease:
			return ErrEnded
		case failing:
			// A run must be able to fail precisely when the log is the trouble.
			return nil
		case j.err != nil:
			return j.err
		case j.citing.owed:
			j.mu.Unlock()
			err := j.Settle(context.Background())
			j.mu.Lock()
			if err != nil {
				return err
			}
		case len(j.shipper.backlog) >= j.config.Backlog:
			j.waitForRoom()
		default:
			return nil
		}
	}
}

// chain completes the hop and queues it. The caller holds mu.
func (j *Journal) chain(hop *record.Hop, leaf record.Leaf) error {
	if hop.Body.Ref != 0 && hop.Body.Ref >= j.count {
		return errors.New("a hop can refer only to an earlier one")
	}
	if j.citing.next != nil {
		hop.Body.Awaited = j.citing.next
	}
	if hop.Body.Time.IsZero() {
		hop.Body.Time = time.Now()
	}
	hop.RawBody = hop.Body.Append(j.commit.scratch[:0])
	j.commit.scratch = hop.RawBody

	leaf.Recorder = j.last.Recorder
	leaf.Run = j.last.Run
	leaf.Seq = j.count
	leaf.Prev = j.head
	leaf.Body = sha256.Sum256(hop.RawBody)
	if leaf.Class != record.ClassHop {
		if err := leaf.Sign(j.config.Key, j.origin); err != nil {
			return err
		}
	}
	hop.Leaf = leaf
	hop.RawLeaf = leaf.Append(make([]byte, 0, record.HopLeafSize))
	j.enqueue(hop)
	return nil
}

func (j *Journal) enqueue(hop *record.Hop) {
	j.commit.pending = j.appendFrame(j.commit.pending, hop)
	j.shipper.backlog = append(j.shipper.backlog, hop.RawLeaf)
	j.advance(hop)
}

// advance makes hop the end of the chain.
func (j *Journal) advance(hop *record.Hop) {
	j.last = hop.Leaf
	j.head = record.LeafHash(hop.RawLeaf)
	j.count = hop.Leaf.Seq + 1
	j.citing = citing{owed: hop.Body.Kind == record.KindOpen || hop.Body.Kind == record.KindFreeze}
}
