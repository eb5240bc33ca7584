// Package examples holds the sample files of this folder, so that an installed
// hoplog has them too. Call evaluation.SamplePlan for them parsed.
package examples

import _ "embed"

var (
	//go:embed pack.yaml
	Pack []byte
	//go:embed defence.yaml
	Defence []byte
	//go:embed blue.py
	Blue []byte
)
