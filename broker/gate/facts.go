package gate

import (
	"fmt"
	"io"
	"slices"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	agentrules "example.com/hoplog/verifier/rules/agent"
	"example.com/hoplog/verifier/rules/policy"
)

// Artifact records a file that the run produced, and returns the SHA-256 of what is
// recorded, which has markers in place of secrets. The name is for people, and may be any text.
func (g *Gate) Artifact(party, name string, content io.Reader) (record.Hash, error) {
	r := g.newRecording(agentrules.ContentFile, 0, nil)
	defer r.discard()
	if _, err := io.Copy(r, content); err != nil {
		return record.Hash{}, err
	}
	file, err := r.body()
	if err != nil {
		return record.Hash{}, err
	}
	artifact := agentrules.Artifact{Name: validText(r.hop.String(name)), Size: r.stored.size,
		SHA256: r.stored.digest()}
	all := append(r.hop.Content(), journal.JSON(agentrules.ContentArtifact, artifact), file)
	return artifact.SHA256, g.append(party, agentrules.KindArtifact, "", all...)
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

// Note records, on disk, a fact that no rule reads. The name is a word.
func (g *Gate) Note(party, name string, v any) error {
	hop := g.secrets.NewHop()
	note := hop.JSON(name, v)
	return g.append(party, agentrules.KindNote, "", append(hop.Content(), note)...)
}

// Observe records a step that has already happened elsewhere, with the same
// values hidden as in any request. It lowers the run's coverage to observed.
func (g *Gate) Observe(party string, r policy.Request, status int, reply []byte) error {
	// One hop holds both the request and the reply, so one list names their hidden values.
	recording := g.newRecording(agentrules.ContentReply, status, nil)
	defer recording.discard()
	request, err := recording.hop.Request(r)
	if err != nil {
		return err
	}
	recording.whole(reply)
	content, err := recording.finish()
	if err == nil {
		content = append(content,
			journal.JSON(agentrules.ContentRequest, request), journal.Bytes(agentrules.ContentBody, request.Body))
		err = g.append(party, agentrules.KindObserved, "", content...)
	}
	return g.broken(err)
}

func (g *Gate) append(party, kind, decision string, content ...journal.Content) error {
	_, err := g.journal.Append(journal.Hop{
		From: party, To: "recorder", Kind: kind, Decision: decision, Content: content,
	})
	return err
}
