package verifier

import (
	"fmt"

	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier/bundle"
	"example.com/hoplog/verifier/rules/replay"
)

// integrityChecks are the checks that an exporter's own fault can fail.
var integrityChecks = []replay.Check{
	replay.Bundle, replay.Checkpoint, replay.Inclusion, replay.Consistency, replay.Chain, replay.Terminal,
	replay.Disclosure,
}

// CheckIntegrity reports whether a bundle is a whole and true copy of what the
// pinned log holds, apart from withheld content. It is for an exporter, which
// must hand out a run whatever its rules, its witnesses or its clock say of it.
func CheckIntegrity(path string, pins *trust.Policy) error {
	options := Options{Trust: pins, AllowWithheld: true, skipRules: true}
	report, err := verify(func() (*bundle.Reader, error) { return bundle.Open(path) }, options)
	if err != nil {
		return err
	}
	for _, status := range []Status{Fail, Missing} {
		for _, name := range integrityChecks {
			if c := report.Check(string(name)); c.Status == status {
				return fmt.Errorf("%s: %s", c.Name, c.Detail)
			}
		}
	}
	return nil
}
