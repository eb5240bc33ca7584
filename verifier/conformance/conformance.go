// Package conformance runs the conformance vectors: small bundles, each with
// the verdict and the check statuses that a verifier must give. Call [Load],
// then [Vector.Check].
//
// A folder of vectors holds NAME.hoplog for each, and vectors.jsonl with one
// [Vector] a line. They are plain files, so a verifier in any language can run them.
package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"example.com/hoplog/log/record"
	"example.com/hoplog/log/trust"
	"example.com/hoplog/verifier"
	"example.com/hoplog/verifier/rules"
)

// Manifest is the name of the list in a folder of vectors.
const Manifest = "vectors.jsonl"

// NoVerdict is expected of a bundle that cannot be checked, for exit status 2.
const NoVerdict verifier.Verdict = "NONE"

// A Vector is one bundle's expected result.
type Vector struct {
	Version int     `json:"version"`
	Name    string  `json:"name"`
	Why     string  `json:"why"`
	Trust   string  `json:"trust"` // the text of the reviewer's trust file
	Options Options `json:"options"`

	Verdict verifier.Verdict           `json:"verdict"`
	Checks  map[string]verifier.Status `json:"checks"`
}

// Options are the reviewer's flags, under the names of the command line.
type Options struct {
	Signers       []string     `json:"signer,omitempty"`
	Since         string       `json:"since,omitempty"` // the saved checkpoint itself
	Plan          string       `json:"plan,omitempty"`  // the signed plan itself
	RunID         string       `json:"run-id,omitempty"`
	Subject       string       `json:"subject,omitempty"`
	ExpectState   record.State `json:"expect-state,omitempty"`
	ExpectHead    string       `json:"expect-head,omitempty"`
	Require       []string     `json:"require,omitempty"`
	Strict        bool         `json:"strict,omitzero"`
	AllowWithheld bool         `json:"allow-withheld,omitzero"`
}

// With returns the verifier's options for these flags and a trust file.
func (o Options) With(trustFile []byte) (verifier.Options, error) {
	policy, err := trust.Parse("the trust file", trustFile)
	options := verifier.Options{
		Trust: policy, Signers: o.Signers, RunID: o.RunID, Subject: o.Subject, ExpectState: o.ExpectState,
		ExpectHead: o.ExpectHead, Require: o.Require, Strict: o.Strict, AllowWithheld: o.AllowWithheld,
	}
	if o.Since != "" {
		options.Since = []byte(o.Since)
	}
	if o.Plan != "" && err == nil {
		options.Plan, err = rules.ParsePlan([]byte(o.Plan))
	}
	return options, err
}

// Load reads the list of a folder of vectors.
func Load(dir string) ([]Vector, error) {
	path := filepath.Join(dir, Manifest)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var vectors []Vector
	for line := range bytes.Lines(data) {
		var v Vector
		err := json.Unmarshal(line, &v, json.RejectUnknownMembers(true))
		if v.Version > record.Version {
			err = record.ErrNewerFormat
		} else if err == nil && !filepath.IsLocal(v.Name) {
			err = errors.New("the name leads out of the folder")
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, len(vectors)+1, err)
		}
		vectors = append(vectors, v)
	}
	if len(vectors) == 0 {
		return nil, fmt.Errorf("%s lists no vector", path)
	}
	return vectors, nil
}

// Verify judges a bundle with the vector's trust file and options. A bundle in
// a newer format gets a report with [NoVerdict].
func (v *Vector) Verify(bundle []byte) (*verifier.Report, error) {
	options, err := v.Options.With([]byte(v.Trust))
	if err != nil {
		return nil, err
	}
	report, err := verifier.Verify(bytes.NewReader(bundle), int64(len(bundle)), options)
	if errors.Is(err, record.ErrNewerFormat) {
		return &verifier.Report{Verdict: NoVerdict}, nil
	}
	return report, err
}

// Check verifies the vector's bundle in dir, and says how the result differs from the expected one.
func (v *Vector) Check(dir string) error {
	bundle, err := os.ReadFile(filepath.Join(dir, v.Name+".hoplog"))
	if err != nil {
		return err
	}
	report, err := v.Verify(bundle)
	if err != nil {
		return err
	}
	return v.Compare(report)
}

// Compare says how a report's verdict and statuses differ from the expected ones.
func (v *Vector) Compare(report *verifier.Report) error {
	var differences []error
	if report.Verdict != v.Verdict {
		differences = append(differences, fmt.Errorf("the verdict is %s, not %s", report.Verdict, v.Verdict))
	}
	for _, c := range report.Checks {
		want, listed := v.Checks[c.Name]
		if !listed && (c.Status == verifier.NotApplicable || c.Status == verifier.Missing) {
			continue // a check that is newer than the vector must find nothing in it
		}
		if c.Status != want {
			differences = append(differences, fmt.Errorf("%s is %s, not %s: %s", c.Name, c.Status, want, c.Detail))
		}
	}
	return errors.Join(differences...)
}
