// Package examples holds the policy of this folder, so that an installed hoplog
// has it too. Call payments.Provider.Job for a run under it.
package examples

import _ "embed"

//go:embed policy.yaml
var Policy []byte
