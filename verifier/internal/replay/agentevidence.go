package replay

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	agentrules "example.com/hoplog/broker/gate/rules"
	"example.com/hoplog/broker/policy"
	"example.com/hoplog/log/record"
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
func (a *agent) accountForHidden(hop *record.Hop, parts policy.Request) {
	p, excused := a.terms.Policy, true
	found, exposed := p.Markers(parts)
	if exposed {
		a.l.Fail(Policy, "hop %d records in the clear a value that the policy hides", hop.Leaf.Seq)
	}
	for i, c := range hop.Body.Content {
		byPattern, ok := found[c.Hash]
		switch opening := hop.Openings[i]; {
		case !c.Hidden():
		case c.Name == agentrules.HiddenReply && hop.Body.Kind != agentrules.KindRequest && p.HidesContent():
		case !ok:
			excused = false
			a.l.Withheld(Policy, "hop %d hides %s without the policy's word", hop.Leaf.Seq, c.Name)
		case byPattern && opening.Form != record.Withheld && !p.MatchesPattern(opening.Data):
			a.l.Fail(Policy, "hop %d hides %s from the rules, and no hidden pattern matches it", hop.Leaf.Seq, c.Name)
		}
	}
	if excused {
		a.l.AllowHidden()
	}
}

func (a *agent) result(hop *record.Hop) {
	b := &hop.Body
	if !slices.Contains([]string{agentrules.Delivered, agentrules.CutShort, agentrules.NoReply}, b.Decision) {
		a.decides(hop, agentrules.Delivered)
	}
	var response agentrules.Response
	if a.l.Decode(Results, hop, agentrules.ContentResponse, &response) && a.terms != nil {
		a.accountForHidden(hop, policy.Request{Header: response.Header})
	}
	_, _, plain := hop.Find(agentrules.ContentReply)
	if _, _, hidden := hop.Find(agentrules.HiddenReply); plain == hidden {
		a.l.Fail(Results, "hop %d does not commit to exactly one reply", hop.Leaf.Seq)
	}
	if a.book == nil {
		return
	}
	route, err := a.book.Answered(b.Ref)
	if err != nil {
		// Something was sent outside the book, so no check that rests on the book can pass.
		a.follows(Policy, fmt.Errorf("hop %d is a result, but %w", hop.Leaf.Seq, err))
	}
	if route == policy.RouteModel && a.terms.Policy.ReadsAnswers() &&
		b.Decision == agentrules.Delivered && response.Status/100 == 2 {
		a.unscreened[b.Ref], _, _ = a.digest(hop, agentrules.ContentReply)
	}
}

// checkRoute ties an answer to the reply that it claims to be.
func (a *agent) checkRoute(hop *record.Hop, r *policy.Request) error {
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

// digest returns the SHA-256 and size of content, inline or in a blob.
func (a *agent) digest(hop *record.Hop, name string) (sum record.Hash, size uint64, err error) {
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

func (a *agent) artifact(hop *record.Hop) {
	a.summary.Artifacts++
	a.decides(hop, "")
	var claimed agentrules.Artifact
	if !a.l.Decode(Artifacts, hop, agentrules.ContentArtifact, &claimed) {
		return
	}
	if _, _, hidden := hop.Find(agentrules.HiddenFile); hidden {
		// Its commitment alone names it, and the verifier checks that if it is disclosed.
		if a.terms == nil || !a.terms.Policy.HidesContent() || len(hop.Body.Content) != 2 || claimed.SHA256 != (record.Hash{}) {
			a.l.Withheld(Artifacts, "hop %d hides an artifact without the policy's word", hop.Leaf.Seq)
			return
		}
		a.hiddenFiles++
		a.l.AllowHidden()
		return
	}
	sum, size, err := a.digest(hop, agentrules.ContentFile)
	if a.l.Holds(Artifacts, err) && (sum != claimed.SHA256 || size != claimed.Size) {
		a.l.Fail(Artifacts, "the artifact %.80q in hop %d is not the file that its digest names", claimed.Name, hop.Leaf.Seq)
	}
}

func (a *agent) observed(hop *record.Hop) {
	a.summary.Observed++
	a.decides(hop, "")
	if r, err := agentrules.ReadRequest(hop); a.l.Holds(Coverage, err) && a.terms != nil {
		a.accountForHidden(hop, *r)
	}
}

// acts notes a party that acts with no sandbox measured. Whether that is a gap
// in the evidence depends on the coverage that the run claims, perhaps later.
func (a *agent) acts(hop *record.Hop) {
	if a.unmeasured == nil && !a.l.sandboxes.measured[hop.Body.From] {
		a.unmeasured = &record.Hop{Leaf: record.Leaf{Seq: hop.Leaf.Seq}, Body: record.Body{From: hop.Body.From}}
	}
}

func (a *agent) claim(hop *record.Hop) {
	a.claimed = true
	var c agentrules.Coverage
	if !a.l.Decode(Coverage, hop, agentrules.ContentCoverage, &c) {
		a.summary.Coverage = agentrules.Observed
		return
	}
	leak := slices.IndexFunc(c.Probes, func(p agentrules.Probe) bool { return !p.Held })
	switch {
	case string(c.Level) != hop.Body.Decision || c.Level != agentrules.Gated && c.Level != agentrules.Observed:
		a.l.Fail(Coverage, "hop %d does not plainly claim gated or observed", hop.Leaf.Seq)
	case c.Level == agentrules.Gated && leak >= 0:
		a.l.Fail(Coverage, "hop %d claims gated, though the probe %.80q got out", hop.Leaf.Seq, c.Probes[leak].Name)
	case c.Level == agentrules.Gated && len(c.Probes) == 0:
		a.l.Missing(Coverage, "hop %d claims gated, with no probe behind it", hop.Leaf.Seq)
	case leak >= 0:
		a.l.Weak(Coverage, "observed only: the probe %.80q got out", c.Probes[leak].Name)
	case c.Level == agentrules.Observed && c.Detail != "":
		a.l.Weak(Coverage, "observed only: %.200s", c.Detail)
	case c.Level == agentrules.Observed:
		a.l.Weak(Coverage, "observed only: the agent could act without passing the broker")
	}
	a.probes += len(c.Probes)
	if c.Level != agentrules.Gated || leak >= 0 || len(c.Probes) == 0 {
		a.summary.Coverage = agentrules.Observed
	}
}

func (a *agent) finishEvidence(ending record.State) {
	l, s := a.l, &a.summary
	if s.Artifacts > a.hiddenFiles {
		l.Pass(Artifacts, "%s, each with the digest that names it", Count(s.Artifacts-a.hiddenFiles, "file"))
	}
	if a.hiddenFiles > 0 {
		l.Pass(Artifacts, "%s committed to and hidden by the policy", Count(a.hiddenFiles, "file"))
	}
	if len(a.unscreened) > 0 && a.lost == nil {
		l.Weak(Policy, "the policy reads answers, and no judgement of %s is recorded", Count(len(a.unscreened), "answer"))
	}
	gated := a.claimed && s.Coverage != agentrules.Observed
	s.Coverage = agentrules.Observed
	isolation, _ := l.Result(Isolation)
	switch {
	case !a.claimed && ending == record.Sealed:
		l.Missing(Coverage, "the run does not say whether the agent could get around the broker")
	case !a.claimed:
		l.Weak(Coverage, "the run failed before it said whether the agent could get around the broker")
	case !gated:
	case a.unmeasured != nil:
		l.Sandboxed(a.unmeasured, a.unmeasured.Body.From)
		l.Missing(Coverage, "the run claims gated, but %s acts in hop %d before its sandbox is measured",
			a.unmeasured.Body.From, a.unmeasured.Leaf.Seq)
	case l.sandboxes.count == 0:
		l.Missing(Coverage, "the run claims gated, but no sandbox was measured")
	case isolation != "" && isolation != Pass:
		l.Weak(Coverage, "observed only: the run claims gated, but its isolation falls short")
	case s.Observed > 0:
		l.Weak(Coverage, "observed only: %s happened outside the broker", Count(s.Observed, "step"))
	default:
		s.Coverage = agentrules.Gated
		l.Pass(Coverage, "gated: the broker was the sandbox's only door; commands and file edits inside are not decided")
		l.Pass(Coverage, "%s of ways around it held", Count(a.probes, "probe"))
	}
	if !gated && a.unmeasured != nil {
		l.Weak(Isolation, "%s ran in no sandbox", a.unmeasured.Body.From)
	}
}
