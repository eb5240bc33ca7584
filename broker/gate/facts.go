package gate

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// Artifact records a file that the run produced, and returns its SHA-256. The
// name is for people, and may be any text. A file that holds a hidden value is
// hidden whole, and its digest is neither recorded nor returned.
func (g *Gate) Artifact(party, name string, content io.Reader) (record.Hash, error) {
	r, sum, k := g.newRecording(agentrules.ContentFile, 0, nil), sha256.New(), g.newKeeper()
	defer r.stream.Discard()
	size, err := io.Copy(io.MultiWriter(r, sum), content)
	if err != nil {
		return record.Hash{}, err
	}
	file, err := r.body(k)
	artifact := agentrules.Artifact{Name: g.discreet(name), Size: uint64(size), Unsearched: r.response.Unsearched}
	if k.whole == nil {
		artifact.SHA256 = record.Hash(sum.Sum(nil))
	}
	if err == nil {
		err = g.append(party, agentrules.KindArtifact, "", journal.JSON(agentrules.ContentArtifact, artifact), file)
	}
	if err != nil {
		k.abandon()
	}
	return artifact.SHA256, err
}

// Coverage records how much had to pass the gate. A run needs it at least
// once, and its weakest claim counts. A failed probe, or none, lowers the claim.
func (g *Gate) Coverage(c agentrules.Coverage) error {
	if c.Level != agentrules.Gated && c.Level != agentrules.Observed {
		return fmt.Errorf("coverage is gated or observed, not %q", c.Level)
	}
	if slices.ContainsFunc(c.Probes, func(p agentrules.Probe) bool { return !p.Held }) {
		c.Level = agentrules.Observed
	} else if c.Level == agentrules.Gated && len(c.Probes) == 0 {
		c.Level, c.Detail = agentrules.Observed, "no probe was made"
	}
	return g.append(broker, agentrules.KindCoverage, string(c.Level), journal.JSON(agentrules.ContentCoverage, c))
}

// Note records, on disk, a fact that no rule reads. The name is a word. A
// string may be a party's own words, so it is left out if it holds a hidden value.
func (g *Gate) Note(party, name string, v any) error {
	if text, ok := v.(string); ok && g.exposes(text) {
		v = leftOut
	}
	return g.append(party, agentrules.KindNote, "", journal.JSON(name, v))
}

// Observe records a step that has already happened elsewhere, with the same
// values hidden as in any request. It lowers the run's coverage to observed.
func (g *Gate) Observe(party string, r policy.Request, status int, reply []byte) error {
	d, err := g.draft(r)
	if err != nil {
		return err
	}
	d.keeper.recorded() // so that an echo in this very reply is found
	recording := g.newRecording(agentrules.ContentReply, status, nil)
	recording.held = reply
	content, err := recording.finish(d.keeper)
	if err == nil {
		err = g.append(party, agentrules.KindObserved, "", append(d.content, content...)...)
	}
	return g.broken(err)
}

func (g *Gate) append(party, kind, decision string, content ...journal.Content) error {
	_, err := g.journal.Append(journal.Hop{From: party, To: "recorder", Kind: kind, Decision: decision, Content: content})
	return err
}
