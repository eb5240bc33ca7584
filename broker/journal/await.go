package journal

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"example.com/hoplog/log/record"
)

// citing tracks the rule that the hop after the open hop, and the one after
// the freeze, must cite a checkpoint that covers it.
type citing struct {
	owed bool
	next *record.Awaited
}

func (j *Journal) withWait(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, j.config.Wait, fmt.Errorf("gave up after %s", j.config.Wait))
}

// Await returns a checkpoint that covers hop seq and has its witnesses'
// quorum. It waits for at most Config.Wait, and can be called again.
func (j *Journal) Await(ctx context.Context, seq uint64) (*record.Awaited, error) {
	if seq >= j.Len() {
		return nil, fmt.Errorf("there is no hop %d to wait for", seq)
	}
	ctx, cancel := j.withWait(ctx)
	defer cancel()
	if err := j.syncTo(seq + 1); err != nil {
		return nil, err
	}
	j.mu.Lock()
	err := j.waitShipped(ctx, seq+1)
	j.mu.Unlock()
	if err != nil {
		return nil, err
	}
	index, err := j.indexOf(seq)
	if err != nil {
		return nil, err
	}
	checkpoint, err := j.config.Log.Await(ctx, index)
	if err != nil {
		return nil, err
	}
	return &record.Awaited{Seq: seq, Checkpoint: checkpoint.Signed}, nil
}

// Settle waits for a checkpoint that covers every hop so far. After the open
// hop or the freeze, the next hop cites that checkpoint; it would otherwise
// wait for one itself.
func (j *Journal) Settle(ctx context.Context) error {
	awaited, err := j.Await(ctx, j.Len()-1)
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.citing.owed && awaited.Seq == j.last.Seq {
		j.citing = citing{next: awaited}
	}
	return nil
}

// Cite waits for a checkpoint that covers every hop so far, held ones included.
// The next hop cites it, as one that was awaited for hop seq.
func (j *Journal) Cite(ctx context.Context, seq uint64) error {
	j.mu.Lock()
	j.shipper.holds = nil
	j.mu.Unlock()
	awaited, err := j.Await(ctx, j.Len()-1)
	if err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.citing = citing{next: &record.Awaited{Seq: seq, Checkpoint: awaited.Checkpoint}}
	return nil
}

// Seal ends the run as SEALED, on disk. Call [Journal.Settle] to wait for the log.
func (j *Journal) Seal(content ...Content) error { return j.end(record.Sealed, content) }

// Fail ends the run as FAILED, on disk. It works while the log is away.
func (j *Journal) Fail(content ...Content) error { return j.end(record.Failed, content) }

func (j *Journal) end(state record.State, content []Content) error {
	hop := Hop{From: "recorder", To: "log", Kind: record.KindTerminal, Content: content}
	if _, err := j.add(record.Leaf{Class: record.ClassTerminal, State: state}, hop); err != nil {
		return err
	}
	j.mu.Lock()
	j.shipper.holds = nil
	j.mu.Unlock()
	return j.Sync()
}

// Release appends a hop from [record.NewRelease], on disk. The caller has
// checked whose key signed it, and that its checkpoint is this log's.
func (j *Journal) Release(leaf, body []byte) error {
	hop, err := record.ParseHop(leaf, body)
	if err != nil {
		return err
	}
	j.mu.Lock()
	err = j.checkRelease(&hop)
	if err == nil {
		j.enqueue(&hop)
	}
	j.mu.Unlock()
	if err != nil {
		return err
	}
	return j.Sync()
}

func (j *Journal) checkRelease(hop *record.Hop) error {
	leaf, body := &hop.Leaf, &hop.Body
	switch {
	case j.commit.err != nil:
		return j.commit.err
	case j.last.State != record.Sealed:
		return errors.New("only a SEALED run can be released, and only once")
	case leaf.Class != record.ClassRelease, body.Kind != record.KindRelease, len(body.Content) > 0, body.Ref != 0:
		return errors.New("this is not a release")
	case leaf.Recorder != j.last.Recorder || leaf.Run != j.last.Run || leaf.Seq != j.count || leaf.Prev != j.head:
		return errors.New("the release is not of this run's terminal leaf")
	case leaf.Body != sha256.Sum256(hop.RawBody):
		return errors.New("the release's body is not the one that was signed")
	case body.Awaited == nil || body.Awaited.Seq != j.last.Seq:
		return errors.New("the release cites no checkpoint for the terminal leaf")
	}
	return leaf.Verify(leaf.Key, j.origin)
}
