package agentrules

import (
	"cmp"
	"crypto/sha256"
	"io"
	"slices"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/text"
	"example.com/hoplog/verifier/rules/policy"
	"example.com/hoplog/verifier/rules/replay"
)

// evidence is what an agent's replay keeps of artifacts and coverage.
type evidence struct {
	blobs       map[record.Hash]record.Hash // SHA-256 by commitment, so that each is read once
	unmeasured  *record.Hop                 // the first request of a party with no isolation hop
	probes      int
	hiddenFiles uint64
	claimed     bool
	// programsUnseen is set if any claim does not say that programs are recorded.
	programsUnseen bool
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
		mayHide := a.l.Version == replay.V1 && a.terms != nil && a.terms.Policy.HidesContent()
		if !mayHide || len(hop.Body.Content) != 2 || claimed.SHA256 != (record.Hash{}) {
			a.l.Withheld(replay.Artifacts, "hop %d hides an artifact without the policy's word", hop.Leaf.Seq)
			return
		}
		a.hiddenFiles++
		a.l.AllowHidden()
		return
	}
	sum, size, err := a.Digest(hop, ContentFile)
	if a.l.Holds(replay.Artifacts, err) && (sum != claimed.SHA256 || size != claimed.Size) {
		a.l.Fail(replay.Artifacts, "the artifact %.80q in hop %d is not the file that its digest names",
			claimed.Name, hop.Leaf.Seq)
	}
}

func (a *Replay) observed(hop *record.Hop) {
	a.Summary.Observed++
	a.decides(hop, "")
	r, err := ReadRequest(hop)
	if !a.l.Holds(replay.Coverage, err) {
		return
	}
	if !slices.Contains([]policy.Route{policy.RouteModel, policy.RouteMCP, policy.RouteHTTP}, r.Route) {
		a.l.Fail(replay.Coverage, "hop %d observes a step on no known route", hop.Leaf.Seq)
	}
	if a.terms != nil {
		a.checkHidden(hop, *r)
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
		// The hop's own decision still says what the run claims, and so what it must show.
		a.programsUnseen = true
		if hop.Body.Decision != string(Gated) {
			a.Summary.Coverage = Observed
		}
		return
	}
	leak := slices.IndexFunc(c.Probes, func(p Probe) bool { return !p.Held })
	switch {
	case string(c.Level) != hop.Body.Decision || c.Level != Gated && c.Level != Observed:
		a.l.Fail(replay.Coverage, "hop %d does not plainly claim gated or observed", hop.Leaf.Seq)
	case c.Level == Gated && leak >= 0:
		a.l.Fail(replay.Coverage, "hop %d claims gated, though the probe %.80q got out", hop.Leaf.Seq,
			c.Probes[leak].Name)
	case c.Level == Gated && len(c.Probes) == 0:
		a.l.Missing(replay.Coverage, "hop %d claims gated, with no probe behind it", hop.Leaf.Seq)
	case leak >= 0:
		a.l.Weak(replay.Coverage, "observed only: the probe %.80q got out", c.Probes[leak].Name)
	case c.Level == Observed && c.Detail != "":
		a.l.Weak(replay.Coverage, "observed only: %.200s", c.Detail)
	case c.Level == Observed:
		a.l.Weak(replay.Coverage, "observed only: the agent could act without passing the broker")
	}
	a.claimPrograms(hop, c)
	a.probes += len(c.Probes)
	if c.Level != Gated || leak >= 0 || len(c.Probes) == 0 {
		a.Summary.Coverage = Observed
	}
}

func (a *Replay) claimPrograms(hop *record.Hop, c Coverage) {
	a.programsUnseen = a.programsUnseen || !c.Programs
	switch {
	case c.Programs && c.Unrecorded != "" || a.l.Version == replay.V1 && (c.Programs || c.Unrecorded != ""):
		a.l.Fail(replay.Coverage, "hop %d does not plainly say whether programs are recorded", hop.Leaf.Seq)
	case c.Unrecorded != "" || !c.Programs && c.Level == Gated && a.l.Version > replay.V1:
		why := cmp.Or(c.Unrecorded, "the run does not say why")
		a.l.Weak(replay.Coverage, "the programs that the agent started are not recorded: %.200s", why)
	}
}

func (a *Replay) finishArtifacts() {
	l, s := a.l, &a.Summary
	if s.Artifacts > a.hiddenFiles {
		l.Pass(replay.Artifacts, "%s, each with the digest that names it",
			text.Count(s.Artifacts-a.hiddenFiles, "file"))
	}
	if a.hiddenFiles > 0 {
		l.Pass(replay.Artifacts, "%s committed to and hidden by the policy", text.Count(a.hiddenFiles, "file"))
	}
}

func (a *Replay) finishCoverage(ending record.State) {
	l, s := a.l, &a.Summary
	if a.programsUnseen && a.terms != nil && a.terms.Policy.Has(policy.TypeExec) {
		l.Weak(replay.Policy,
			"the policy has exec rules, and the programs that the agent started were not all decided")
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
	case l.LacksInput(replay.Coverage):
	default:
		s.Coverage = Gated
		inside := "each program that it started was decided first, and file edits were not"
		if a.programsUnseen {
			inside = "commands and file edits inside are not decided"
		}
		l.Pass(replay.Coverage, "gated: the broker was the sandbox's only door; %s", inside)
		l.Pass(replay.Coverage, "%s of ways around it held", text.Count(a.probes, "probe"))
	}
	if !gated && a.unmeasured != nil {
		l.Weak(replay.Isolation, "%s ran in no sandbox", a.unmeasured.Body.From)
	}
}
