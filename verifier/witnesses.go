package verifier

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier/bundle"
	"example.com/hoplog/verifier/rules/replay"
)

// waits is what the hops so far say about the moments at which the run waited for the log.
type waits struct {
	awaitable map[uint64]awaitable // by place, the hops that a run may wait for
	cited     int                  // checkpoints
	latest    replay.Moment        // of the recorder's hops so far
}

type awaitable struct {
	index  uint64 // in the log
	kind   string
	latest replay.Moment
}

// checkWitnesses judges the cosignatures on the bundle's last checkpoint.
func (v *verification) checkWitnesses(last *trust.Checkpoint) {
	policy := v.options.Trust
	who := cosigners(last)
	ignored := uncounted(last)
	switch {
	case !policy.NeedsWitnesses():
		v.Weak(replay.Witnesses, "none is required, so the log could show others another history%s", ignored)
	case !last.Quorum:
		v.Missing(replay.Witnesses, "the trust file requires %s, and %s cosigned%s", policy.Describe(), who, ignored)
	case !policy.Independent(last):
		v.Weak(replay.Witnesses, "cosigned by %s, but a witness under localhost is not independent%s", who, ignored)
	case policy.CosignedAt(last).IsZero():
		v.Weak(replay.Witnesses, "cosigned by %s, but with no date to bound the hops' times%s", who, ignored)
	default:
		v.Pass(replay.Witnesses, "cosigned by %s, as of %s, and at each wait; hop times fit to within %.0f minutes%s",
			who, policy.CosignedAt(last).Format(time.RFC3339), trust.MaxSkew.Minutes(), ignored)
	}
}

func cosigners(c *trust.Checkpoint) string {
	var names []string
	for _, s := range c.Cosignatures {
		names = append(names, s.Name)
	}
	return cmp.Or(strings.Join(names, ", "), "none of them")
}

// uncounted says which cosignatures on a checkpoint do not count, and why.
func uncounted(c *trust.Checkpoint) string {
	var why string
	for _, s := range c.Postdated {
		why += fmt.Sprintf(" (not counted: that of %s is dated %s, in the future by this machine's clock)",
			s.Name, s.Time.Format(time.RFC3339))
	}
	if len(c.Unpinned) > 0 {
		why += fmt.Sprintf(" (not pinned, so not counted: %s)", strings.Join(c.Unpinned, ", "))
	}
	return why
}

// checkAwaited checks the checkpoint that a hop cites, and that it cites one where it must.
func (v *verification) checkAwaited(e *bundle.Entry) {
	at := v.report.Hops
	awaited := e.Body.Awaited
	// A run may fail without waiting, since the log may be the very trouble.
	if v.last != nil && e.Leaf.State != record.Failed && (awaited == nil || awaited.Seq != at-1) {
		switch kind := v.last.Body.Kind; kind {
		case record.KindOpen, record.KindFreeze, record.KindTerminal:
			v.Fail(replay.Consistency, "hop %d does not cite a checkpoint that holds the %s hop before it", at, kind)
		}
	}
	if awaited == nil {
		return
	}
	v.waits.cited++
	cited, err := v.options.Trust.OpenAt(awaited.Checkpoint, v.options.Now)
	if err == nil {
		err = sameHistory(cited, v.report.Checkpoint, e.Consistency)
	}
	wait, known := v.waits.awaitable[awaited.Seq]
	switch {
	case err != nil:
		v.Fail(replay.Consistency, "the checkpoint that hop %d cites: %v", at, err)
	case !known:
		v.Fail(replay.Consistency, "hop %d claims to have waited for hop %d, which is no waiting moment", at, awaited.Seq)
	case wait.index >= cited.Size:
		v.Fail(replay.Consistency, "hop %d cites a checkpoint from before hop %d was logged", at, awaited.Seq)
	case cited.Size > e.Index:
		v.Fail(replay.Consistency, "hop %d cites a checkpoint from after it was logged itself", at)
	default:
		v.checkWitnessedInTime(cited, wait)
	}
}

// checkWitnessedInTime requires the quorum on a checkpoint that the run waited
// for. Without it, the run may be the best of many on private copies of the log.
func (v *verification) checkWitnessedInTime(cited *trust.Checkpoint, wait awaitable) {
	policy := v.options.Trust
	if !policy.NeedsWitnesses() {
		return
	}
	firstSeen := policy.FirstSeenAt(cited)
	switch {
	case !cited.Quorum:
		v.Weak(replay.Witnesses, "the %s hop was not cosigned in time, so this may be the best of several private runs%s",
			wait.kind, uncounted(cited))
	case policy.Independent(v.report.Checkpoint) && !policy.Independent(cited):
		v.Weak(replay.Witnesses, "the %s hop was cosigned in time only with a witness under localhost", wait.kind)
	case firstSeen.IsZero():
		v.Weak(replay.Witnesses, "the cosignatures of the %s hop have no date", wait.kind)
	}
	if firstSeen.IsZero() {
		return
	}
	covered := wait.latest
	if cited.Size > v.last.Index {
		covered = v.waits.latest
	}
	v.WitnessedBefore(covered, firstSeen)
	v.WitnessedAfter(policy.CosignedAt(cited))
}

// checkTime holds a hop to the cosignatures before it, and keeps what later ones must cover.
func (v *verification) checkTime(hop *record.Hop) {
	v.CheckTime(hop)
	// The reviewer's clock dates a release, so finishTimes bounds it apart.
	if hop.Leaf.Class == record.ClassRelease {
		return
	}
	latest := &v.waits.latest
	latest.Seq = hop.Leaf.Seq
	if v.last == nil || hop.Body.Time.After(latest.Time) {
		latest.Time = hop.Body.Time
	}
	switch hop.Body.Kind {
	case record.KindOpen, record.KindFreeze, record.KindApproval, record.KindTerminal:
		v.waits.awaitable[v.report.Hops] = awaitable{hop.Index, strings.Clone(hop.Body.Kind), *latest}
	}
}

// finishTimes holds every hop to the cosignatures on the last checkpoint.
func (v *verification) finishTimes() {
	firstSeen := v.options.Trust.FirstSeenAt(v.report.Checkpoint)
	if firstSeen.IsZero() || v.last == nil {
		return
	}
	v.WitnessedBefore(v.waits.latest, firstSeen)
	v.CheckPace()
	if released := v.last.Body.Time; v.last.Leaf.Class == record.ClassRelease && released.Sub(firstSeen) > trust.MaxSkew {
		v.Fail(replay.Witnesses, "the release is dated %s, but a cosignature of %s covers it",
			released.Format(time.RFC3339), firstSeen.Format(time.RFC3339))
	}
}
