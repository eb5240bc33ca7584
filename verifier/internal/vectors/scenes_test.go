package vectors

import (
	"errors"
	"fmt"
	"hash/fnv"
	"strings"

	"example.com/hoplog/log/record"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/conformance"
	"example.com/hoplog/verifier/internal/forge"
)

// A Vector is a bundle with its expected result.
type Vector struct {
	conformance.Vector
	Bundle []byte
	// Run is what the bundle was made from, with its keys.
	Run *forge.Run
}

// A scene starts with a run that is not yet opened, and a trust file that pins its log alone.
type scene struct {
	*forge.Run
	options conformance.Options
	trust   string
	// zip is the bundle, once something has asked for it.
	zip []byte
}

func (s *scene) bundle() []byte {
	if s.zip == nil {
		s.zip = s.Bundle()
	}
	return s.zip
}

// A set collects the vectors of one file, under a common prefix.
type set struct {
	prefix  string
	vectors []Vector
	errs    []error
}

// families lists what writes each set, by prefix.
var families = []struct {
	prefix string
	write  func(*set)
}{
	{"honest", honest},
	{"pins", pins},
	{"zip", zipFiles},
	{"checkpoint", checkpoints},
	{"proof", proofs},
	{"leaf", leaves},
	{"body", bodies},
	{"wait", waits},
	{"lifecycle", lifecycles},
	{"content", contents},
	{"agent", agents},
	{"evaluation", evaluations},
	{"endpoint", reviews},
	{"control", controlPlanes},
	{"corpus", corpora},
	{"study", studies},
	{"series", seriesMembers},
	{"receipts", receipts},
	{"countersigned", countersigned},
	{"plan", plans},
	{"roles", roles},
	{"time", times},
	{"framing", framings},
	{"form", forms},
	{"harness", harnesses},
}

// All generates every vector. A vector's seed is its name, so adding one changes no other.
func All() ([]Vector, error) {
	var s set
	for _, family := range families {
		s.prefix = family.prefix
		family.write(&s)
	}
	return s.vectors, errors.Join(s.errs...)
}

// add plays a scene. The verdict comes first in want, then any of check=STATUS.
func (s *set) add(name, why, want string, play func(*scene)) {
	name = s.prefix + "-" + name
	seed := fnv.New32a()
	seed.Write([]byte(name))
	sc := &scene{Run: forge.Unopened(uint64(seed.Sum32()))}
	sc.trust = "log " + sc.Log.Key.VKey() + "\nquorum none\n"
	play(sc)

	v := Vector{Bundle: sc.bundle(), Run: sc.Run, Vector: conformance.Vector{
		Version: record.Version, Name: name, Why: why, Trust: sc.trust, Options: sc.options,
	}}
	report, err := v.Verify(v.Bundle)
	if err == nil {
		err = v.expect(report, strings.Fields(want))
	}
	if err != nil {
		s.errs = append(s.errs, fmt.Errorf("%s: %w", name, err))
	}
	s.vectors = append(s.vectors, v)
}

func (v *Vector) expect(report *verifier.Report, want []string) error {
	v.Verdict = verifier.Verdict(want[0])
	v.Checks = make(map[string]verifier.Status)
	var errs []error
	if report.Verdict != v.Verdict {
		errs = append(errs, fmt.Errorf("%s, want %s (%s)", report.Verdict, v.Verdict, report.Why()))
	}
	for _, pair := range want[1:] {
		name, status, _ := strings.Cut(pair, "=")
		v.Checks[name] = verifier.Status(status)
		if report.Check(name).Name == "" {
			errs = append(errs, fmt.Errorf("there is no check %s", name))
		}
	}
	for _, c := range report.Checks {
		if stated, ok := v.Checks[c.Name]; ok && stated != c.Status || !ok && c.Status == verifier.Fail {
			errs = append(errs, fmt.Errorf("%s=%s is not as stated: %s", c.Name, c.Status, c.Detail))
		}
		v.Checks[c.Name] = c.Status
	}
	return errors.Join(errs...)
}
