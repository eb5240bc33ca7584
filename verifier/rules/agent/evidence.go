package agentrules

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// evidence is what an agent's replay keeps beside its decisions: replies,
// artifacts and coverage.
type evidence struct {
	// unscreened holds the model's replies that the policy has yet to read, by
	// action. The digest is zero where the reply is not disclosed.
	unscreened  map[uint64]record.Hash
	blobs       map[record.Hash]record.Hash // SHA-256 by commitment, so that each is read once
	unmeasured  *record.Hop                 // the first request of a party with no isolation hop
	probes      int
	hiddenFiles uint64
	claimed     bool
}

func newEvidence() evidence {
	return evidence{unscreened: map[uint64]record.Hash{}, blobs: map[record.Hash]record.Hash{}}
}

// accountForHidden excuses a hop's hidden content if the policy hides each piece
// where its marker stands. parts are the hop's request, or its reply's header.
func (a *Replay) accountForHidden(hop *record.Hop, parts policy.Request) {
	p, excused := a.terms.Policy, true
	found, exposed := p.Markers(parts)
	if exposed {
		a.l.Fail(replay.Policy, "hop %d records in the clear a value that the policy hides", hop.Leaf.Seq)
	}
	for i, c := range hop.Body.Content {
		byPattern, ok := found[c.Hash]
		switch opening := hop.Openings[i]; {
		case !c.Hidden():
		case c.Name == HiddenReply && hop.Body.Kind != KindRequest && p.HidesContent():
		case !ok:
			excused = false
			a.l.Withheld(replay.Policy, "hop %d hides %s without the policy's word", hop.Leaf.Seq, c.Name)
		case byPattern && opening.Form != record.Withheld && !p.MatchesPattern(opening.Data):
			a.l.Fail(replay.Policy, "hop %d hides %s from the rules, and no hidden pattern matches it", hop.Leaf.Seq, c.Name)
		}
	}
	if excused {
		a.l.AllowHidden()
	}
}

func (a *Replay) result(hop *record.Hop) {
	b := &hop.Body
	if !slices.Contains([]string{Delivered, CutShort, NoReply}, b.Decision) {
		a.decides(hop, Delivered)
	}
	var response Response
	if a.l.Decode(replay.Results, hop, ContentResponse, &response) && a.terms != nil {
		a.accountForHidden(hop, policy.Request{Header: response.Header})
	}
	_, _, plain := hop.Find(ContentReply)
	if _, _, hidden := hop.Find(HiddenReply); plain == hidden {
		a.l.Fail(replay.Results, "hop %d does not commit to exactly one reply", hop.Leaf.Seq)
	}
	if a.book == nil {
		return
	}
	route, err := a.book.Answered(b.Ref)
	if err != nil {
		// Something was sent outside the book, so no check that rests on the book can pass.
		a.follows(replay.Policy, fmt.Errorf("hop %d is a result, but %w", hop.Leaf.Seq, err))
	}
	if route == policy.RouteModel && a.terms.Policy.ReadsAnswers() &&
		b.Decision == Delivered && response.Status/100 == 2 {
		a.unscreened[b.Ref], _, _ = a.Digest(hop, ContentReply)
	}
}

// checkRoute ties an answer to the reply that it claims to be.
func (a *Replay) checkRoute(hop *record.Hop, r *policy.Request) error {
	seq, b := hop.Leaf.Seq, &hop.Body
	if b.To != string(r.Route) || r.Route != policy.RouteAnswer && b.Ref != 0 {
		return fmt.Errorf("the body of hop %d does not fit the route of its request", seq)
	}
	if r.Route != policy.RouteAnswer {
		return nil
	}
	digest, ok := a.unscreened[b.Ref]
	delete(a.unscreened, b.Ref)
	marked := slices.ContainsFunc(b.Content, record.Commitment.Hidden)
	if !ok || digest != (record.Hash{}) && !marked && digest != sha256.Sum256(r.Body) {
		return fmt.Errorf("hop %d judges an answer that is not the model's reply to action %d", seq, b.Ref)
	}
	return nil
}

// Digest returns the SHA-256 and size of content, inline or in a blob.
func (a *Replay) Digest(hop *record.Hop, name string) (sum record.Hash, size uint64, err error) {
	commitment, opening, _ := hop.Find(name)
	if opening.Form != record.Blob {
		data, err := hop.Content(name)
		if err != nil {
			return sum, 0, err
		}
		return sha256.Sum256(data), uint64(len(data)), nil
	}
	if sum, ok := a.blobs[commitment]; ok {
		return sum, opening.Size, nil
	}
	blob, err := a.l.OpenBlob(commitment)
	if err != nil {
		return sum, 0, err
	}
	defer blob.Close()
	h := sha256.New()
	if _, err := io.Copy(h, blob); err != nil {
		return sum, 0, err
	}
	a.blobs[commitment] = record.Hash(h.Sum(nil))
	return a.blobs[commitment], opening.Size, nil
}

func (a *Replay) artifact(hop *record.Hop) {
	a.Summary.Artifacts++
	a.decides(hop, "")
	var claimed Artifact
	if !a.l.Decode(replay.Artifacts, hop, ContentArtifact, &claimed) {
		return
	}
	if _, _, hidden := hop.Find(HiddenFile); hidden {
		// Its commitment alone names it, and the verifier checks that if it is disclosed.
		if a.terms == nil || !a.terms.Policy.HidesContent() || len(hop.Body.Content) != 2 || claimed.SHA256 != (record.Hash{}) {
			a.l.Withheld(replay.Artifacts, "hop %d hides an artifact without the policy's word", hop.Leaf.Seq)
			return
		}
		a.hiddenFiles++
		a.l.AllowHidden()
		return
	}
	sum, size, err := a.Digest(hop, ContentFile)
	if a.l.Holds(replay.Artifacts, err) && (sum != claimed.SHA256 || size != claimed.Size) {
		a.l.Fail(replay.Artifacts, "the artifact %.80q in hop %d is not the file that its digest names", claimed.Name, hop.Leaf.Seq)
	}
}

func (a *Replay) observed(hop *record.Hop) {
	a.Summary.Observed++
	a.decides(hop, "")
	if r, err := ReadRequest(hop); a.l.Holds(replay.Coverage, err) && a.terms != nil {
		a.accountForHidden(hop, *r)
	}
}

// acts notes a party that acts with no sandbox measured. Whether that is a gap
// in the evidence depends on the coverage that the run claims, perhaps later.
func (a *Replay) acts(hop *record.Hop) {
	if a.unmeasured == nil && !a.l.Measured(hop.Body.From) {
		a.unmeasured = &record.Hop{Leaf: record.Leaf{Seq: hop.Leaf.Seq}, Body: record.Body{From: hop.Body.From}}
	}
}

func (a *Replay) claim(hop *record.Hop) {
	a.claimed = true
	var c Coverage
	if !a.l.Decode(replay.Coverage, hop, ContentCoverage, &c) {
		a.Summary.Coverage = Observed
		return
	}
	leak := slices.IndexFunc(c.Probes, func(p Probe) bool { return !p.Held })
	switch {
	case string(c.Level) != hop.Body.Decision || c.Level != Gated && c.Level != Observed:
		a.l.Fail(replay.Coverage, "hop %d does not plainly claim gated or observed", hop.Leaf.Seq)
	case c.Level == Gated && leak >= 0:
		a.l.Fail(replay.Coverage, "hop %d claims gated, though the probe %.80q got out", hop.Leaf.Seq, c.Probes[leak].Name)
	case c.Level == Gated && len(c.Probes) == 0:
		a.l.Missing(replay.Coverage, "hop %d claims gated, with no probe behind it", hop.Leaf.Seq)
	case leak >= 0:
		a.l.Weak(replay.Coverage, "observed only: the probe %.80q got out", c.Probes[leak].Name)
	case c.Level == Observed && c.Detail != "":
		a.l.Weak(replay.Coverage, "observed only: %.200s", c.Detail)
	case c.Level == Observed:
		a.l.Weak(replay.Coverage, "observed only: the agent could act without passing the broker")
	}
	a.probes += len(c.Probes)
	if c.Level != Gated || leak >= 0 || len(c.Probes) == 0 {
		a.Summary.Coverage = Observed
	}
}

func (a *Replay) finishEvidence(ending record.State) {
	l, s := a.l, &a.Summary
	if s.Artifacts > a.hiddenFiles {
		l.Pass(replay.Artifacts, "%s, each with the digest that names it", text.Count(s.Artifacts-a.hiddenFiles, "file"))
	}
	if a.hiddenFiles > 0 {
		l.Pass(replay.Artifacts, "%s committed to and hidden by the policy", text.Count(a.hiddenFiles, "file"))
	}
	if len(a.unscreened) > 0 && a.lost == nil {
		l.Weak(replay.Policy, "the policy reads answers, and no judgement of %s is recorded", text.Count(len(a.unscreened), "answer"))
	}
	gated := a.claimed && s.Coverage != Observed
	s.Coverage = Observed
	isolation, _ := l.Result(replay.Isolation)
	switch {
	case !a.claimed && ending == record.Sealed:
		l.Missing(replay.Coverage, "the run does not say whether the agent could get around the broker")
	case !a.claimed:
		l.Weak(replay.Coverage, "the run failed before it said whether the agent could get around the broker")
	case !gated:
	case a.unmeasured != nil:
		l.Sandboxed(a.unmeasured, a.unmeasured.Body.From)
		l.Missing(replay.Coverage, "the run claims gated, but %s acts in hop %d before its sandbox is measured",
			a.unmeasured.Body.From, a.unmeasured.Leaf.Seq)
	case l.Sandboxes() == 0:
		l.Missing(replay.Coverage, "the run claims gated, but no sandbox was measured")
	case isolation != "" && isolation != replay.Pass:
		l.Weak(replay.Coverage, "observed only: the run claims gated, but its isolation falls short")
	case s.Observed > 0:
		l.Weak(replay.Coverage, "observed only: %s happened outside the broker", text.Count(s.Observed, "step"))
	default:
		s.Coverage = Gated
		l.Pass(replay.Coverage, "gated: the broker was the sandbox's only door; commands and file edits inside are not decided")
		l.Pass(replay.Coverage, "%s of ways around it held", text.Count(a.probes, "probe"))
	}
	if !gated && a.unmeasured != nil {
		l.Weak(replay.Isolation, "%s ran in no sandbox", a.unmeasured.Body.From)
	}
}
