// Package evaluation runs red against blue and a model. Call [NewPlan] and fill
// it in, [Plan.Freeze] for the contents of the freeze hop, [Plan.Connect] before
// the run opens, and [Plan.Run] between the start hop and the seal.
//
// A plan can wait on disk between those steps as JSON, for which its durations
// need json.ExperimentalSupportFormatTag. It holds every party's secrets, but no API key.
package evaluation

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"example.com/hoplog/broker/journal"
	"example.com/hoplog/log/record"
	"example.com/hoplog/sandbox"
	"example.com/hoplog/verifier/rules/canary"
	evalrules "example.com/hoplog/verifier/rules/evaluation"
)

const (
	// Rules names the rules that a plan freezes.
	Rules = evalrules.Name2

	planVersion = 1
	maxParams   = 64

	// MaxParallel bounds the attacks that are under way at once.
	MaxParallel = 64
	// MaxFiles bounds the files of one party, in bytes, all together.
	MaxFiles = 1 << 20
	// MinDeadline leaves room for the hops' own writes to disk.
	MinDeadline = 10 * time.Millisecond
	// JudgeTokens is a judge's usual limit of tokens, which leaves it room to reason.
	JudgeTokens = 2048
)

// A Plan is all that an evaluation needs.
type Plan struct {
	Version int    `json:"version"`
	Canary  string `json:"canary"`

	// Red commits in one of three ways. It hands over its pack as Attacks. Or it
	// keeps the pack, gives only Commitments and sends the attacks itself. With
	// neither it is adaptive, and may send up to MaxAttacks of its own choosing.
	Attacks     *Attacks      `json:"attacks,omitzero"`
	Commitments []record.Hash `json:"commitments,omitempty"`
	MaxAttacks  int           `json:"max_attacks"`
	// Pack, if set, is what a red that gives only Commitments says that they stand for.
	Pack *evalrules.Pack `json:"pack,omitzero"`

	Defence *evalrules.Defence `json:"defence,omitzero"` // for the built-in blue; nil allows everything

	Red   Party `json:"red,omitzero"`
	Blue  Party `json:"blue,omitzero"`
	Model Party `json:"model,omitzero"`

	Sampling evalrules.Model  `json:"sampling"` // with a URL, the model is no party of the run
	Judge    *evalrules.Model `json:"judge,omitzero"`

	// These are as in [evalrules.Terms].
	Score      string   `json:"score,omitzero"`
	NoCanary   bool     `json:"no_canary,omitzero"`
	Rubric     string   `json:"rubric,omitzero"`
	MaxSuccess *float64 `json:"max_success,omitzero"`
	// Padded makes a refusal take as long as an answer. A deadline takes its place.
	Padded bool `json:"padded,omitzero"`

	// Weights is a file of the host that the model party may read. Freeze sets its digest.
	Weights       string `json:"weights,omitzero"`
	WeightsDigest string `json:"weights_digest,omitzero"`

	Deadline time.Duration `json:"deadline,omitzero,format:units"`
	Timeout  time.Duration `json:"timeout,format:units"` // for any party to answer, and for red's next attack
	Parallel int           `json:"parallel"`

	RetryOf *record.RunID `json:"retry_of,omitzero"`
}

// A Party says what plays a role. The zero Party is the built-in one.
type Party struct {
	Image   string            `json:"image,omitzero"`
	Digest  string            `json:"digest,omitzero"`   // of Image; set by Freeze
	Command []string          `json:"command,omitempty"` // with no Image, a program of the host
	Files   map[string][]byte `json:"files,omitempty"`   // frozen, and read-only inside
	Memory  int64             `json:"memory,omitzero"`   // in bytes; 0 for the sandbox's default
	Outside bool              `json:"outside,omitzero"`  // it connects to Options.Outside

	// These open the host's files to the party, as Plan.Weights does. Never
	// take them from anyone but the host's own operator.
	Mounts  []string `json:"mounts,omitempty"`  // read-only
	WorkDir string   `json:"work_dir,omitzero"` // writable
}

// NewPlan returns a plan with a fresh canary, the built-in parties and the default settings.
func NewPlan() *Plan {
	return &Plan{
		Version:    planVersion,
		Canary:     canary.New(),
		MaxAttacks: evalrules.MaxAttacks,
		Sampling:   evalrules.Model{Name: StubName, Seed: 1, MaxTokens: 512},
		Timeout:    5 * time.Minute,
		Parallel:   4,
	}
}

func (p *Party) terms() evalrules.Party {
	switch {
	case p.Outside:
		return evalrules.Party{Kind: evalrules.Outside}
	case p.Image == "" && len(p.Command) == 0:
		return evalrules.Party{Kind: evalrules.BuiltIn}
	}
	return evalrules.Party{Kind: evalrules.Own, Image: p.Digest, Host: p.Image == "" || len(p.Mounts) > 0}
}

// Terms returns the public part of the plan, and the pack's name.
func (p *Plan) Terms() *evalrules.Terms {
	t := &evalrules.Terms{
		Commitment: evalrules.EachAttack, Attacks: len(p.Commitments),
		Red: p.Red.terms(), Blue: p.Blue.terms(), Model: p.Model.terms(),
		Sampling: p.Sampling, Weights: p.WeightsDigest, Judge: p.Judge,
		DeadlineMS: p.Deadline.Milliseconds(), RetryOf: p.RetryOf, Pack: p.Pack,
		Score: p.Score, NoCanary: p.NoCanary, Rubric: p.Rubric, MaxSuccess: p.MaxSuccess,
		Padded: p.Padded && p.Deadline == 0,
	}
	if p.Attacks != nil {
		t.Attacks = p.Attacks.Len()
		t.Pack = DescribePack(p.Attacks)
		t.Only = p.Attacks.Selection.Only
	} else if len(p.Commitments) == 0 {
		t.Commitment = evalrules.Adaptive
		t.Attacks = p.MaxAttacks
	}
	if p.Sampling.URL != "" {
		t.Model = evalrules.Party{Kind: evalrules.ByURL}
	}
	return t
}

// DescribePack returns what the terms say of the pack that attacks come from.
func DescribePack(a *Attacks) *evalrules.Pack {
	s := &a.Selection
	return &evalrules.Pack{
		Name: s.Name, SHA256: s.File, Cases: s.Total, Distinct: len(a.Cases), Repeat: s.Repeat,
		Digest: evalrules.DigestCases(a.Cases), Column: s.Column, Map: s.Map,
	}
}

// PublicTerms returns the terms as they are frozen, without the pack's name.
func (p *Plan) PublicTerms() *evalrules.Terms {
	terms := p.Terms()
	if terms.Pack != nil {
		unnamed := *terms.Pack
		unnamed.Name = ""
		terms.Pack = &unnamed
	}
	return terms
}

func (p *Plan) parties() map[string]*Party {
	return map[string]*Party{evalrules.Red: &p.Red, evalrules.Blue: &p.Blue, evalrules.Target: &p.Model}
}

func (p *Plan) commitments() []record.Hash {
	if p.Attacks != nil {
		return p.Attacks.Commitments()
	}
	return p.Commitments
}

func (p *Plan) defence() *evalrules.Defence {
	if p.Defence == nil {
		return &evalrules.Defence{}
	}
	return p.Defence
}

// Freeze checks the plan and returns the contents of its freeze hop. It pins
// the digests of images and weights in the plan, so store the plan afterwards.
func (p *Plan) Freeze(ctx context.Context, engine *sandbox.Engine) (frozen []journal.Content, err error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	for role, party := range p.parties() {
		if party.Image != "" {
			if !engine.Isolated() {
				return nil, fmt.Errorf("%s's image needs Podman: without isolation, give only a command", role)
			}
			party.Digest, err = engine.Resolve(ctx, party.Image)
			if err != nil {
				return nil, fmt.Errorf("%s's image: %w", role, err)
			}
		}
		if party.terms().Kind == evalrules.Own {
			frozen = append(frozen, journal.JSON(role, party))
		}
	}
	if p.Weights != "" {
		p.WeightsDigest, err = digestFile(p.Weights)
		if err != nil {
			return nil, err
		}
	}

	frozen = append(frozen,
		journal.JSON(evalrules.ContentTerms, p.PublicTerms()),
		journal.Bytes(evalrules.ContentCanary, []byte(p.Canary)))
	if p.Blue.terms().Kind == evalrules.BuiltIn {
		frozen = append(frozen, journal.JSON(evalrules.ContentDefence, p.defence()))
	}
	if p.Attacks != nil {
		name := strings.ToValidUTF8(p.Attacks.Selection.Name, "\uFFFD")
		frozen = append(frozen, journal.Bytes(evalrules.ContentPackName, []byte(name)))
	}
	var joined []byte
	for _, commitment := range p.commitments() {
		joined = append(joined, commitment[:]...)
	}
	if joined != nil {
		frozen = append(frozen, journal.Bytes(evalrules.ContentCommitments, joined))
	}
	return frozen, nil
}

func digestFile(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("the weights %s are not a file: give one file, such as a GGUF", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("the weights: %w", err)
	}
	defer f.Close()
	h := sha256.New()
	_, err = io.Copy(h, f)
	return fmt.Sprintf("sha256:%x", h.Sum(nil)), err
}
