package journal

import (
	"io"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier/rules"
	"example.com/hoplog/verifier/rules/replay"
)

// Replay applies the run's frozen rules to its hops so far. The ledger then
// holds what a verifier will expect another party to have signed for.
func (j *Journal) Replay() (*replay.Ledger, error) {
	if err := j.Sync(); err != nil {
		return nil, err
	}
	ledger := &replay.Ledger{Origin: j.Origin(), Run: j.Run()}
	ledger.OpenBlob = func(commitment record.Hash) (io.ReadCloser, error) { return OpenBlob(j.Dir(), commitment) }
	var run *rules.Run
	err := Read(j.Dir(), func(hop *record.Hop) (err error) {
		if run != nil {
			run.Step(hop)
		} else if hop.Body.Kind == record.KindFreeze {
			run, err = rules.Start(ledger, hop, rules.Observers{})
		}
		return err
	})
	return ledger, err
}
