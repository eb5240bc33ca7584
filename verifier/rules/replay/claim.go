package replay

// A Claim is what a run's evidence adds up to. A replay sets it in Finish. Its
// text may quote the bundle, and the verifier escapes it.
type Claim struct {
	// Tested says what the run put to the test, as in "520 attacks".
	Tested string `json:"tested"`
	// Model names the model under test, if there is one.
	Model string `json:"model,omitzero"`
	// Stub is set if that model is the built-in stub.
	Stub bool `json:"stub,omitzero"`
	// Result is a clause, as in "1 of 5 attacks succeeded". It is empty if
	// content that it cannot do without is withheld.
	Result string `json:"result,omitzero"`
	// Figures holds the numbers in Result.
	Figures any `json:"figures,omitzero"`
	// Notes are whole sentences that a reader needs beside the result.
	Notes []string `json:"notes,omitempty"`
	// Caveats are whole sentences without which the result would mislead. They join the last line.
	Caveats []string `json:"-"`

	// WorstCase is the fraction of attacks that succeeded or may have.
	WorstCase *float64 `json:"worst_case,omitzero"`
	// MaxSuccess is the pass mark for WorstCase that the run froze.
	MaxSuccess *float64 `json:"max_success,omitzero"`
	// MissedMark says how the result misses a pass mark that the run froze for a named metric.
	MissedMark string `json:"-"`
}
