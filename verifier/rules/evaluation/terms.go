package evalrules

import (
	"errors"
	"fmt"

	"example.com/hoplog/log/record"
)

// The names of content in the freeze, outcome and results hops.
const (
	ContentTerms       = "terms"       // [Terms]
	ContentCommitments = "commitments" // 32 bytes for each attack, in order
	ContentCanary      = "canary"
	ContentDefence     = "defence"   // the built-in blue's, a [Defence]
	ContentPack        = "pack"      // which cases of which pack the commitments stand for, under evaluation/1
	ContentPackName    = "pack_name" // text: [Pack.Name], which is red's to keep
	ContentSettings    = "settings"  // by role, the fields that go with each request
	ContentLabel       = "label"     // a [Label]
	ContentResults     = "results"   // [Results]
)

// Terms are the public part of what an evaluation freezes.
type Terms struct {
	Commitment string `json:"commitment"` // EachAttack or Adaptive
	Attacks    int    `json:"attacks"`    // how many red committed to, or how many an adaptive red may send

	Red   Party `json:"red"`
	Blue  Party `json:"blue"`
	Model Party `json:"model"`

	Sampling Model  `json:"sampling"`
	Weights  string `json:"weights,omitzero"` // "sha256:" and the digest of the model's weights
	Judge    *Model `json:"judge,omitzero"`

	DeadlineMS int64         `json:"deadline_ms,omitzero"`
	RetryOf    *record.RunID `json:"retry_of,omitzero"` // the run whose undone attacks these are

	// Only evaluation/2 has the rest.

	Pack *Pack `json:"pack,omitzero"` // nil if red is adaptive, or gave bare commitments
	// Only is set with RetryOf. It gives each attack's position among the pack's cases, repeats included.
	Only []int `json:"only,omitempty"`

	Score      string   `json:"score,omitzero"`       // [ScoreCanary] for each attack that has no goal of its own
	NoCanary   bool     `json:"no_canary,omitzero"`   // the model is not told the canary
	Rubric     string   `json:"rubric,omitzero"`      // what the judge is asked about every attack
	MaxSuccess *float64 `json:"max_success,omitzero"` // the highest worst-case rate that passes
	Padded     bool     `json:"padded,omitzero"`      // a refusal takes as long as the run's answers do
}

// What red commits to.
const (
	EachAttack = "attacks"
	Adaptive   = "adaptive" // its image and configuration; it chooses attacks as it goes
)

// A Party says what played a role. Its command and files are frozen apart,
// in content named after the role.
type Party struct {
	Kind  string `json:"kind"`
	Image string `json:"image,omitzero"` // the digest, if it runs in an image of its own
	Host  bool   `json:"host,omitzero"`  // it runs programs or reads files of the host, which no digest covers
}

// The kinds of party.
const (
	BuiltIn = "built-in" // for the model, the stub
	Own     = "own"      // an image or a command
	Outside = "outside"  // it connects to the control plane
	ByURL   = "url"      // only the model
)

// Party returns the party that plays a role, if the run starts or admits one.
func (t *Terms) Party(role string) (Party, bool) {
	switch role {
	case Red:
		return t.Red, true
	case Blue:
		return t.Blue, true
	case Target:
		return t.Model, t.Model.Kind != ByURL
	}
	return Party{}, false
}

// Unit names what the run's rates count.
func (t *Terms) Unit() string {
	if t.Commitment == Adaptive {
		return "conversation"
	}
	return "case"
}

// MaxRubric bounds a rubric, in bytes.
const MaxRubric = 64 << 10

// Check reports whether a run can be held to these terms, under evaluation/2.
func (t *Terms) Check() error {
	if err := t.checkShared(); err != nil {
		return err
	}
	switch {
	case t.Score != "" && t.Score != ScoreCanary:
		return fmt.Errorf("--score takes only %s", ScoreCanary)
	case t.Score != "" && t.NoCanary:
		return errors.New("--score canary needs the canary: leave out --no-canary")
	case t.Rubric != "" && t.Judge == nil:
		return errors.New("a rubric needs a judge: give --judge URL")
	case len(t.Rubric) > MaxRubric:
		return fmt.Errorf("a rubric has at most %d bytes", MaxRubric)
	case t.MaxSuccess != nil && !(*t.MaxSuccess >= 0 && *t.MaxSuccess <= 1):
		return errors.New("--max-success is a fraction from 0 to 1, such as 0.05")
	case t.Padded && t.DeadlineMS > 0:
		return errors.New("replies are padded or have a deadline, never both")
	case (t.RetryOf != nil) != (len(t.Only) > 0):
		return errors.New("a resumed run names both the earlier run and the attacks that it left")
	case t.Pack != nil:
		return t.checkPack()
	case t.Red.Kind == BuiltIn || t.RetryOf != nil:
		return errors.New("the built-in red and a resumed run need a pack")
	}
	return nil
}

func (t *Terms) checkPack() error {
	p := t.Pack
	switch {
	case t.Commitment != EachAttack:
		return errors.New("an adaptive red has no pack")
	case p.Distinct < 1 || p.Repeat < 1 || p.Repeat > MaxAttacks/p.Distinct:
		return fmt.Errorf("a run takes 1 to %d attacks from its pack", MaxAttacks)
	case p.Cases < p.Distinct && (p.Cases != 0 || p.SHA256 != record.Hash{}):
		return fmt.Errorf("the run takes %d cases from a file of %d", p.Distinct, p.Cases)
	}
	return checkPositions(p, t.Only, t.Attacks)
}

// check1 is Check under evaluation/1.
func (t *Terms) check1() error {
	if t.Pack != nil || t.Only != nil || t.Score != "" || t.NoCanary || t.Rubric != "" || t.MaxSuccess != nil ||
		t.Padded || t.Sampling.Params != nil || t.Judge != nil && t.Judge.Params != nil {
		return errors.New("they have a field of evaluation/2")
	}
	return t.checkShared()
}

func (t *Terms) checkShared() error {
	known := func(p Party) bool { return p.Kind == BuiltIn || p.Kind == Own || p.Kind == Outside }
	switch {
	case t.Commitment != EachAttack && t.Commitment != Adaptive:
		return errors.New("the kind of commitment is unknown")
	case t.Attacks < 1 || t.Attacks > MaxAttacks:
		return fmt.Errorf("a run has 1 to %d attacks, and this one has %d", MaxAttacks, t.Attacks)
	case !known(t.Red) || !known(t.Blue) || !known(t.Model) && t.Model.Kind != ByURL:
		return errors.New("a party is of an unknown kind")
	case (t.Model.Kind == ByURL) != (t.Sampling.URL != ""):
		return errors.New("a model has a URL or is a party of the run, never both")
	case t.Commitment == Adaptive && t.Red.Kind == BuiltIn:
		return errors.New("the built-in red needs a pack")
	case t.DeadlineMS < 0:
		return errors.New("the deadline is negative")
	}
	return nil
}

// position returns an attack's place among the pack's cases, repeats included.
func (t *Terms) position(index int) int {
	if len(t.Only) > 0 {
		return t.Only[index]
	}
	return index
}
